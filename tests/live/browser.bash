# Drives headless Chromium through ChromeDriver, on this machine's loopback alone.
# shellcheck shell=bash

# driver METHOD PATH [JSON]: prints the value that it answers with.
driver() {
    curl --silent --show-error --noproxy '*' --max-time 100 --request "$1" ${3:+--data "$3"} "$driver_url$2" |
        jq -c '.value | if type == "object" and has("error") then error(.message) else . end'
}

# Sets `driver_pid`, which leads a process group of its own.
open_browser() {
    local flags=(--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
        --disable-component-update --disable-sync '--host-resolver-rules=MAP * ~NOTFOUND'
        "--user-data-dir=$PWD/profile" '--window-size=1200,2200')
    ((EUID)) || flags+=(--no-sandbox)
    # The log is read at once, and the background shell may be slow to create it.
    : >driver.log
    setsid chromedriver --port=0 >>driver.log 2>&1 3>&- &
    # shellcheck disable=SC2034 # for whoever closes it
    driver_pid=$!
    for _ in {1..600}; do
        driver_url=$(sed -n 's/.*started successfully on port \([0-9]*\)\..*/http:\/\/127.0.0.1:\1/p' driver.log)
        [[ -z $driver_url ]] || break
        sleep 0.05
    done
    [[ -n $driver_url ]] || { echo "chromedriver printed no port:" && cat driver.log && return 1; }
    driver_url+=/session/$(driver POST /session "$(jq -n --arg binary "$(command -v chromium)" '{capabilities: {alwaysMatch: {
        "goog:loggingPrefs": {browser: "ALL"}, "goog:chromeOptions": {binary: $binary, args: $ARGS.positional}}}}' \
        --args -- "${flags[@]}")" | jq -r .sessionId)
}

visit() {
    driver POST /url "$(jq -n --arg url "file://$(realpath "$1")" '{$url}')" >/dev/null
}

# evaluate EXPRESSION: in it `all(SELECTOR)` is an array of elements.
evaluate() {
    driver POST /execute/sync "$(jq -n --arg script \
        "const all = s => [...document.querySelectorAll(s)]; return $1" '{$script, args: []}')"
}

text_of() {
    evaluate "all('$1').map(each => each.textContent).join('\n')" | jq -r .
}

element() {
    driver POST /element "$(jq -n --arg value "$1" '{using: "css selector", $value}')"
}

click() {
    driver POST "/element/$(element "$1" | jq -r '.[]')/click" '{}' >/dev/null
}

# type_in SELECTOR TEXT
type_in() {
    driver POST "/element/$(element "$1" | jq -r '.[]')/value" "$(jq -n --arg text "$2" '{$text}')" >/dev/null
}

# drag SELECTOR FROM TO: across an element, between two shares of its width.
drag() {
    local width
    width=$(evaluate "all('$1')[0].getBoundingClientRect().width")
    driver POST /actions "$(jq -n --argjson origin "$(element "$1")" "
        def to(\$share): {type: \"pointerMove\", \$origin, x: ((\$share - 0.5) * $width | round), y: 0};
        {actions: [{type: \"pointer\", id: \"mouse\", actions: [to($2), {type: \"pointerDown\", button: 0},
            to($3), {type: \"pointerUp\", button: 0}]}]}")" >/dev/null
}

console_is_empty() {
    local messages
    messages=$(driver POST /se/log '{"type": "browser"}')
    [[ $messages == '[]' ]] || { echo "$messages" && return 1; }
}
