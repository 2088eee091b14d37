package event

import (
	"cmp"
	"regexp"
	"strings"
	"time"
)

// SeriesSource is what decides the series of a Job.
type SeriesSource struct {
	// Name, GenerateName and CreatedAt are from the Job's metadata. Without CreatedAt, no number is taken for a time stamp.
	Name, GenerateName string
	CreatedAt          time.Time
	// Annotation is the value of jobherald/series.
	Annotation string
	Owner      *Owner
	// IsHook is set for a hook of Helm or Argo CD.
	IsHook bool
	// Workload is the kind of an object that is no Job.
	Workload SeriesKind
}

// seriesOwners goes by API group too, because other projects have kinds of the same names.
var seriesOwners = map[SeriesKind]string{SeriesCronJob: "batch", SeriesJobSet: "jobset.x-k8s.io", SeriesScaledJob: "keda.sh"}

// Identify returns the kind and name of the Job's series. In doubt it keeps Jobs apart, because a success ends the alert of its whole series.
func (s SeriesSource) Identify() (SeriesKind, string) {
	if s.Annotation != "" {
		return SeriesNamed, s.Annotation
	}
	if s.Owner != nil && s.Workload == "" {
		kind := SeriesKind(s.Owner.Kind)
		group, _, _ := strings.Cut(s.Owner.APIVersion, "/")
		if wanted, isKnown := seriesOwners[kind]; isKnown && group == wanted {
			return kind, s.Owner.Name
		}
	}
	prefix := strings.TrimRight(s.GenerateName, separators)
	name := cmp.Or(prefix, s.Name)
	if s.IsHook {
		return cmp.Or(s.Workload, SeriesHook), hookName(name, s.CreatedAt)
	}
	name, isStamped := cutStamp(name, s.CreatedAt)
	if !isStamped && prefix == "" {
		return cmp.Or(s.Workload, SeriesJob), s.Name
	}
	// An operator often names alike the Jobs of all its objects.
	if s.Owner != nil {
		owner, _ := cutStamp(s.Owner.Name, s.CreatedAt)
		name += "." + strings.ToLower(s.Owner.Kind) + "." + owner
	}
	return cmp.Or(s.Workload, SeriesGenerated), name
}

var (
	// argoSuffix is what Argo CD puts after the revision: the phase, and when the sync began.
	argoSuffix = regexp.MustCompile(`-+(presync|sync|postsync|syncfail|postdelete)-\d{10}$`)
	// revision is a number of up to five digits, one that says it is a revision, a version, or a hash.
	revision = regexp.MustCompile(`-([1-9]\d{0,4}|rev(ision)?-?\d+|v?\d+\.\d+\.\d+|[0-9a-f]{7,})$`)
	// numbered matches a name whose last word says that the number after it is no revision.
	numbered = regexp.MustCompile(`(^|-)(shard|part|partition|step|stage|phase|batch|worker|node|replica|tenant|customer|pr|mr)$`)
)

// hookName leaves out of a hook's name what changes with each release.
func hookName(name string, createdAt time.Time) string {
	if at := argoSuffix.FindStringIndex(name); at != nil && at[0] > 0 {
		name = name[:at[0]]
	} else if rest, isStamped := cutStamp(name, createdAt); isStamped {
		return rest
	}
	at := revision.FindStringIndex(name)
	if at == nil || at[0] == 0 || numbered.MatchString(name[:at[0]]) {
		return name
	}
	// A long number may be an ID, and a word may be spelled with a to f.
	last := name[at[0]+1:]
	if isID, isWord := len(last) > 5 && strings.Trim(last, digits) == "", !strings.ContainsAny(last, digits); isID || isWord {
		return name
	}
	return name[:at[0]]
}
