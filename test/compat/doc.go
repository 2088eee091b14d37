// Package compat checks that what the last release offered is still there: its commands, flags, config keys, metrics, routes,
// chart values, event types, event fields and annotations. It also builds the example sink in a module of its own.
//
// The lists in testdata describe the release, so the check needs no git history. When you make a release, write them anew:
//
//	make test-compat ARGS=-update
package compat
