package cmd

import (
	"os"

	"github.com/charmbracelet/x/ansi"
	"golang.org/x/term"
)

// colour is the parameter of a terminal's SGR code.
type colour string

const (
	plain  colour = ""
	faint  colour = "2"
	red    colour = "31"
	green  colour = "32"
	yellow colour = "33"
)

// paint returns a line in which nothing but the colour can steer the terminal.
func (c colour) paint(line string, isColoured bool) string {
	if line = printable(line); c == plain || !isColoured {
		return line
	}
	return "\x1b[" + string(c) + "m" + line + ansi.ResetStyle
}

func takesColour(file *os.File) bool { return isTerminal(file) && os.Getenv("NO_COLOR") == "" }

func isTerminal(file *os.File) bool {
	return term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}
