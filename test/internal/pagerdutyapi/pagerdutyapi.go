// Package pagerdutyapi forwards to its new place, for test/bench.
package pagerdutyapi

import "github.com/jobherald/jobherald/test/standin/pagerdutyapi"

// Start is forwarded.
var Start = pagerdutyapi.Start
