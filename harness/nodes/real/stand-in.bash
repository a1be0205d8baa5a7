#!/bin/bash
# The stand-in image's one program: it runs until the harness tells it how to end.
# STAND_IN is HOST/PORT/TOKEN, where the token names this container.
address=${STAND_IN%/*} token=${STAND_IN##*/}

ask() {
    local line
    exec 3<>"/dev/tcp/$address" || return
    printf 'GET /%s/%s HTTP/1.0\r\n\r\n' "$token" "$1" >&3
    while read -r -u 3 line; do :; done
    [[ $line == =* ]] && echo "${line#=}"
} 2>/dev/null

follow_orders() {
    local order question=order/first hoard=x
    while :; do
        until order=$(ask $question); do /bin/sleep 1; done
        [[ $order == :* ]] || break
        printf %b "${order:1}"
        question=order/next
    done
    [ "$order" = exhaust-memory ] || exit "$order"
    while :; do hoard+=$hoard; done
}

# Stands in for a command sent by exec. Takes its ticket and, if it has input, the seconds of silence that end that.
answer() {
    local patience=$2 reply piece
    reply=$(ask "answer/$1") || { echo 'kube-harness: no test is running that could answer.' >&2; exit 127; }
    set -- $reply
    printf %b "${2:1}"
    printf %b "${3:1}" >&2
    while [ "$patience" ] && { read -r -N 65536 -t "$patience" piece || [[ $? -gt 128 && $piece ]]; }; do :; done
    exit "$1"
}

case $1 in
    --stand-in-probe) ask ready; exit ;;
    --stand-in-answer) answer "$2" "$3" ;;
esac

trap 'exit "$(ask stopped || echo 143)"' TERM
follow_orders &
wait $! 2>/dev/null
code=$?
# The runtime must hear of a kill for memory before it hears of the exit, or it reports a plain error.
[ $code != 137 ] || /bin/sleep 0.3
exit $code
