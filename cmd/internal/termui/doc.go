// Package termui draws on the terminal: colour, tables, safe text, and the live progress view of wait and submit.
//
// It may import watcher, sinks and, of cmd, only exit.
package termui
