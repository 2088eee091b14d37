package silences

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/jobherald/jobherald/watcher/internal/feed"
)

// watchTime is long, because no cursor has to stay fresh. A watch that has silently gone is replaced after it.
const watchTime = 5 * time.Minute

// source selects the ConfigMap by name, so that a Role with resourceNames is enough.
func (s *Store) source() feed.Source[*corev1.ConfigMap] {
	list := func(ctx context.Context, opts metav1.ListOptions) (page feed.Page[*corev1.ConfigMap], err error) {
		found, err := s.configMaps.List(ctx, opts)
		if err != nil {
			return page, err
		}
		page.ListMeta = found.ListMeta
		for i := range found.Items {
			page.Items = append(page.Items, &found.Items[i])
		}
		return page, nil
	}
	byName := fields.OneTermEqualSelector("metadata.name", s.name).String()
	return feed.Source[*corev1.ConfigMap]{List: list, Watch: s.configMaps.Watch}.Where(byName).Lasting(watchTime)
}

// handler passes what the feed sees to the Watcher. A ConfigMap that is not there counts as an empty one.
type handler struct {
	watcher *Watcher
	// tried is called when the watch has opened or failed.
	tried func()
	// version is that of the ConfigMap in force.
	version string
}

func (h *handler) Listed(_ context.Context, pages feed.Pages[*corev1.ConfigMap]) (listVersion string, _ error) {
	present := &corev1.ConfigMap{}
	for page, err := range pages {
		if err != nil {
			return "", err
		}
		listVersion = page.ResourceVersion
		if len(page.Items) > 0 {
			present = page.Items[0]
		}
	}
	h.apply(present)
	return listVersion, nil
}

func (h *handler) Changed(change watch.EventType, configMap *corev1.ConfigMap) {
	switch change {
	case watch.Added, watch.Modified:
		h.apply(configMap)
	case watch.Deleted:
		h.apply(&corev1.ConfigMap{})
	}
}

func (h *handler) Health(err error) {
	h.watcher.noteHealth(err)
	h.tried()
}

func (*handler) Resuming(string) {}
func (*handler) Current(bool)    {}

func (h *handler) apply(configMap *corev1.ConfigMap) {
	if configMap.ResourceVersion != h.version {
		h.version = configMap.ResourceVersion
		h.watcher.noteChange(configMap.Data)
	}
}
