package web

import (
	"context"
	"slices"
)

// maxOptions bounds the page's size. The search finds the namespaces that a menu leaves out.
const maxOptions = 300

type filters struct {
	Action, Search, Clear string
	HasSearch             bool
	Menus                 []menu
	// Kept are the parameters that a change of filter leaves as they are.
	Kept []fact
}

type menu struct {
	Name, All string
	Options   []option
	Omitted   int
}

type option struct {
	Value    string
	IsChosen bool
}

func (v *visit) menuOf(name, all string, values []string) menu {
	m, chosen := menu{Name: name, All: all, Omitted: max(len(values)-maxOptions, 0)}, v.query.Get(name)
	values = slices.Clone(values[:min(len(values), maxOptions)])
	if chosen != "" && !slices.Contains(values, chosen) {
		values = append(values, chosen)
	}
	for _, value := range values {
		m.Options = append(m.Options, option{value, value == chosen})
	}
	return m
}

func (v *visit) isFiltered() bool {
	return slices.ContainsFunc([]string{"q", "cluster", "namespace", "state", "series"}, v.query.Has)
}

func (v *visit) unfiltered() string {
	return v.here("q", "", "cluster", "", "namespace", "", "state", "", "series", "", "kind", "")
}

// placeFilters has the menus for cluster and namespace.
func (v *visit) placeFilters(ctx context.Context) (filters, error) {
	f := filters{Action: v.link(v.request.URL.EscapedPath(), nil)}
	if v.isFiltered() {
		f.Clear = v.unfiltered()
	}
	var clusters, namespaces []string
	for _, cluster := range v.clusters {
		clusters = append(clusters, cluster.Name)
	}
	if len(clusters) > 1 || v.query.Has("cluster") {
		f.Menus = append(f.Menus, v.menuOf("cluster", "All clusters", clusters))
	}
	known, err := v.Store.Namespaces(ctx, v.scope)
	for _, namespace := range known {
		if !v.query.Has("cluster") || namespace.Cluster == v.query.Get("cluster") {
			namespaces = append(namespaces, namespace.Name)
		}
	}
	slices.Sort(namespaces)
	f.Menus = append(f.Menus, v.menuOf("namespace", "All namespaces", slices.Compact(namespaces)))
	return f, err
}
