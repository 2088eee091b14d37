package reload

import (
	"reflect"
	"slices"
	"testing"

	"github.com/jobherald/jobherald/config"
)

func TestDifferencesNameKeysAndSeeIntoSecrets(t *testing.T) {
	type section struct {
		URL  config.Secret `yaml:"url"`
		List []string      `yaml:"list"`
	}
	type file struct {
		Same     string   `yaml:"same"`
		Section  section  `yaml:"section"`
		Optional *section `yaml:"optional,omitempty"`
	}
	a, b := file{Section: section{List: []string{}}}, file{Optional: &section{}}
	if a.Section.URL.UnmarshalText([]byte("one")) != nil || b.Section.URL.UnmarshalText([]byte("two")) != nil {
		t.Fatal("no secret")
	}
	for _, pair := range [][2]file{{a, b}, {b, a}} {
		if got, want := differences("", reflect.ValueOf(pair[0]), reflect.ValueOf(pair[1])), []string{"section.url", "optional"}; !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
