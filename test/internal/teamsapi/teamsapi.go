// Package teamsapi forwards to its new place, for test/bench.
package teamsapi

import "github.com/jobherald/jobherald/test/standin/teamsapi"

// Start is forwarded.
var Start = teamsapi.Start
