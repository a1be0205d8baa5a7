import pytest

from harness import expect

WORLD = {
    "apiVersion": "example.com/v1",
    "kind": "Greeting",
    "metadata": {"name": "card"},
    "spec": {"name": "world"},
}


def test_the_card_follows_the_greeting(kube, controller):
    greeting = kube.apply(WORLD)
    card = kube.get("ConfigMap", "card")
    expect(card).to_match({"data": {"message": "Hello, world!"}})
    expect(greeting).to_match({"status": {"message": "Hello, world!"}})

    greeting.patch({"spec": {"name": "moon"}})
    expect(card).to_match({"data": {"message": "Hello, moon!"}})

    greeting.delete()
    expect(card).to_be_gone()


def test_a_change_made_while_the_operator_is_down_is_noticed(kube, controller):
    greeting = kube.apply(WORLD)
    expect(greeting).to_match({"status": {"message": "Hello, world!"}})

    controller.kill()
    greeting.patch({"spec": {"name": "moon"}})
    controller.start()

    expect(kube.get("ConfigMap", "card")).to_match({"data": {"message": "Hello, moon!"}})


@pytest.mark.parametrize("salutation", ["Ahoy"])
def test_the_chart_sets_the_salutation(kube, controller):
    expect(kube.apply(WORLD)).to_match({"status": {"message": "Ahoy, world!"}})
