from concurrent.futures import ThreadPoolExecutor, wait

from harness.host.fixed_ports import FixedPorts
from harness.host.ports import reserve_port


def test_a_second_run_waits_for_its_turn():
    port = reserve_port()
    first, second = FixedPorts(""), FixedPorts("")
    first.take([port])
    with ThreadPoolExecutor() as pool:
        turn = pool.submit(second.take, [port])
        came_early = wait([turn], timeout=0.2).done
        first.give_back()
        turn.result(timeout=30)
    second.give_back()
    assert not came_early
