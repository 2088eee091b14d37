// Package state declares what the watcher remembers across restarts. It is the watcher's whole stored format,
// with Watch as its root, and holds no rules. Package ledger wraps it for storage.
//
// A change to a JSON field here changes the format: testdata/fields.txt lists them all. So does a change to
// event.Event or event.AlertDetail and all that they hold, which are stored as they are handed out.
package state
