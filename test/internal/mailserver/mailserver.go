// Package mailserver forwards to its new place, for test/bench.
package mailserver

import "github.com/jobherald/jobherald/test/standin/mailserver"

// Forwarded names.
var (
	Listen   = mailserver.Listen
	StartTLS = mailserver.StartTLS
)
