package diagnose

import (
	"regexp"
	"strings"

	"github.com/jobherald/jobherald/config/clip"
	"github.com/jobherald/jobherald/watcher/event"
	"github.com/jobherald/jobherald/watcher/internal/scrub"
)

// restatement is the start of a message of Kubernetes's, or all of it, that says only what the cause's reason and sentence say.
var restatement = regexp.MustCompile(`^(?:` + strings.Join([]string{
	`\(combined from similar events\): `,
	`Error creating: `,
	`(?:Back-off pulling|[Ff]ailed to pull(?: and unpack)?|[Ff]ailed to resolve) (?:image|reference) "[^"]*"(?:: |$)`,
	`ErrImagePull: `,
	`rpc error: code = \w+ desc = `,
	`failed to create (?:containerd|shim) task: `,
	`(?:OCI runtime|runc) create failed: `,
	`unable to start container process: `,
	`Pod was rejected: `,
	`Eviction API: evicting$`,
	`\S+: preempting to accommodate a higher priority pod$`,
	`PodGC: node no longer exists$`,
	`Pod was active on the node longer than the specified deadline$`,
}, "|") + `)+`)

// message bounds what a Pod's status or an Event says, and leaves out what a person would read twice.
func message(text string) string {
	return clip.Bytes.Head(strings.TrimSpace(restatement.ReplaceAllString(event.PlainText(text), "")), scrub.MaxMessageBytes)
}

// Because makes text into the end of an event's summary, with its colon. It is empty if text is.
func Because(text string) string {
	const maxBytes = 300
	text = scrub.Line(text, maxBytes)
	if text == "" {
		return ""
	}
	return ": " + text
}
