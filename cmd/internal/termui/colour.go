package termui

import (
	"os"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// Colour is the parameter of a terminal's SGR code.
type Colour string

// The colours in use.
const (
	Plain  Colour = ""
	Faint  Colour = "2"
	Red    Colour = "31"
	Green  Colour = "32"
	Yellow Colour = "33"
)

// Paint returns a line in which nothing but the colour can steer the terminal.
func (c Colour) Paint(line string, isColoured bool) string {
	line = Printable(line)
	if c == Plain || !isColoured {
		return line
	}
	return "\x1b[" + string(c) + "m" + line + ansi.ResetStyle
}

// TakesColour reports whether the file is a terminal on which the user wants colour.
func TakesColour(file *os.File) bool { return isTerminal(file) && os.Getenv("NO_COLOR") == "" }

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
