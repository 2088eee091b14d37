// Package compat checks that what the last release offered is still there: its exported Go API, and its commands, flags,
// config keys, metrics, routes, chart values, event types, event fields and annotations.
//
// The release is described by the files in testdata, so the check needs no git history. Run it with "make test-compat".
// After a release, describe that one instead:
//
//	make test-compat ARGS='-release /path/to/a/checkout/of/it'
package compat
