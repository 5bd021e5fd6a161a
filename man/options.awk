# Copies a man page, filling in @VERSION@, and @OPTIONS@ from `program --help`.

function escape(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    return text
}

# "  -p, --port PORT  (default: 11000)"
function print_heading(line,    names) {
    sub(/^ +/, "", line)
    match(line, /--[^ ]+/)
    names = substr(line, 1, RSTART + RLENGTH - 1)
    print ".TP"
    print "\\fB" escape(names) "\\fR" escape(substr(line, length(names) + 1))
}

function print_options(    command, line, count) {
    command = program " --help"
    while ((command | getline line) > 0) {
        if (line ~ /^  (-., |    )--/) {
            print_heading(line)
            count++
        } else if (count && sub(/^          /, "", line)) {
            print "\\&" escape(line)
        }
    }
    close(command)
    if (!count) # A cross-compiled program does not run here.
        print "The option \\fB\\-\\-help\\fR lists them."
}

$0 == "@OPTIONS@" {
    print_options()
    next
}

{
    sub(/@VERSION@/, version)
    print
}
