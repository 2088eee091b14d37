// Package check prints what the check command finds: the config, the result of a test event, and where events would go.
//
// It may import config, sinks, watcher/event and, of cmd, only termui.
package check
