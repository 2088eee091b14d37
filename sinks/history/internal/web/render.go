package web

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"embed"
	"encoding/hex"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"strings"
	"sync"

	"github.com/jobherald/jobherald/sinks/internal/message"
)

//go:embed assets templates
var files embed.FS

// templates are parsed at first use, so that a command without the page does not pay for them.
var templates = sync.OnceValue(func() map[string]*template.Template {
	parsed := map[string]*template.Template{}
	for _, name := range []string{"overview", "series", "run", "timeline", "empty", "sign-in"} {
		layout := template.New("layout.html").Funcs(template.FuncMap{"words": strings.Fields})
		parsed[name] = template.Must(layout.ParseFS(files, "templates/layout.html", "templates/parts.html", "templates/alert.html", "templates/"+name+".html"))
	}
	return parsed
})

// assetVersion changes with the script or the styles. It lets browsers keep those for good, and tells an open page to reload.
var assetVersion = sync.OnceValue(func() string {
	hash := sha256.New()
	names, _ := fs.Glob(files, "assets/*") // embedded files cannot fail to be read
	for _, name := range names {
		content, _ := files.ReadFile(name)
		hash.Write(content)
	}
	return hex.EncodeToString(hash.Sum(nil)[:6])
})

func serveAsset(w http.ResponseWriter, r *http.Request) {
	if r.URL.Query().Get("v") == assetVersion() { // during an upgrade, another replica may have made the link
		w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	http.ServeFileFS(w, r, files, "assets/"+r.PathValue("name"))
}

// screen is what goes inside the frame.
type screen struct {
	template, title string
	// status is 200 if zero.
	status int
	// cluster is the only one that the screen is about, if there is such a one.
	cluster string
	// showsPresent is set if the screen would mislead once data has stopped coming.
	showsPresent bool
	// isStill is set for a screen that must not be fetched again.
	isStill bool
	content any
}

// emptyState stands where there is nothing to show, and says what to do next.
type emptyState struct {
	look
	Title, Advice, Command string
	Link                   *anchor
}

func emptyScreen(status int, empty emptyState) screen {
	return screen{template: "empty", title: empty.Title, status: status, content: empty}
}

// frame is the data of layout.html.
type frame struct {
	Title, Version, Home, CookiePath, Zone string
	IsLive, IsLastKnown                    bool
	Screens                                []anchor
	Pulse                                  look
	Now                                    moment
	Caller, SignOut, Address               string
	Silent                                 []silentCluster
	MoreSilent                             int
	Notices                                []string
	Withheld                               []string
	Content                                any
}

// Asset returns the address of an embedded file.
func (f frame) Asset(name string) string { return f.Home + "assets/" + name + "?v=" + f.Version }

func (v *visit) frameOf(s screen) frame {
	place := v.chosen("cluster", "namespace")
	if s.template == "series" { // its cluster is part of its name, and no choice
		place.Del("cluster")
	}
	f := frame{
		Title: s.title, Version: assetVersion(), Home: v.link("/", nil), CookiePath: v.cookiePath(), Zone: v.zone.String(),
		IsLive: !s.isStill, Pulse: look{"Live", green, "i-dot"}, Now: v.written(v.clock.now, "15:04:05"), Content: s.content,
		Withheld: v.withheld.Names(),
		Screens: []anchor{
			{Text: "Overview", URL: v.link("/", place), IsCurrent: s.template == "overview"},
			{Text: "Timeline", URL: v.link("/timeline", place), IsCurrent: s.template == "timeline"},
		},
	}
	if v.caller != nil && !v.caller.Anonymous {
		f.Caller = message.Line(v.caller.Name, 40)
	}
	if v.hasSession && f.IsLive {
		f.SignOut, f.Address = v.link("/sign-out", nil), v.request.URL.RequestURI()
	}
	if f.Notices = v.doubts(s.cluster); len(f.Notices) > maxClustersNamed {
		f.Notices = append(f.Notices[:maxClustersNamed], fmt.Sprintf("There are %d more notices. Choose a cluster to see its own.", len(f.Notices)-maxClustersNamed))
	}
	silent := v.silentClusters(s.cluster)
	if len(silent) > 0 {
		f.Silent, f.MoreSilent = silent[:min(len(silent), maxClustersNamed)], max(len(silent)-maxClustersNamed, 0)
		f.Title, f.Pulse = "No data · "+f.Title, look{"No data", yellow, "i-warning"}
		areAllShownSilent := s.cluster != "" || len(silent) == len(v.clusters)
		f.IsLastKnown = s.showsPresent && areAllShownSilent
	}
	if s.status >= http.StatusTooManyRequests {
		f.Pulse = look{"No data", yellow, "i-warning"}
	}
	return f
}

var compressors = sync.Pool{New: func() any {
	writer, _ := gzip.NewWriterLevel(nil, gzip.BestSpeed) // only an unknown level fails
	return writer
}}

func (v *visit) render(w http.ResponseWriter, s screen) {
	var page bytes.Buffer
	if err := templates()[s.template].Execute(&page, v.frameOf(s)); err != nil {
		v.Log.Error("the page cannot be rendered", "err", err)
		http.Error(w, "The page cannot be rendered. The log of jobherald says why.", http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Vary", "Accept-Encoding")
	// An open page asks again every few seconds, so its size counts on a phone. What another site
	// asks for is not compressed, because the size could show whether a search term is also in the page.
	isCompressed := strings.Contains(v.request.Header.Get("Accept-Encoding"), "gzip") && v.request.Header.Get("Sec-Fetch-Site") != "cross-site"
	if isCompressed {
		w.Header().Set("Content-Encoding", "gzip")
	}
	w.WriteHeader(cmp.Or(s.status, http.StatusOK))
	if !isCompressed {
		_, _ = page.WriteTo(w) // the reader has gone
		return
	}
	compressor := compressors.Get().(*gzip.Writer)
	defer compressors.Put(compressor)
	compressor.Reset(w)
	_, _ = page.WriteTo(compressor)
	_ = compressor.Close()
}
