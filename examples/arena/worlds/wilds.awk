# Draws a forest that is too large to draw by hand, with a clearing in the middle.

# Its own random numbers, so that every awk draws the same.
function roll(sides) {
    seed = seed * 16807 % 2147483647
    return int(seed / 2147483647 * sides)
}

function cell(x, y) {
    if (x * x == 36 && y * y == 16)
        return x < 0 ? ">" : "<"
    if (x * x + y * y < 80)
        return roll(12) ? "." : "2"
    return roll(10) < 3 ? roll(6) + 1 : "."
}

BEGIN {
    seed = 1
    print "title = The Wilds"
    print "speed = 6"
    print "shot_speed = 18"
    for (y = -280; y < 280; y++) {
        row = ""
        for (x = -280; x < 280; x++)
            row = row cell(x, y)
        print row
    }
}
