// Package slackapi forwards to its new place, for test/bench.
package slackapi

import "github.com/jobherald/jobherald/test/standin/slackapi"

// Start is forwarded.
var Start = slackapi.Start
