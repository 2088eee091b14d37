package config

import (
	"errors"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"gopkg.in/yaml.v3"
)

// The chart's templates/_supplies.tpl has the same rules as this file, and test/deploy holds the two together.

const (
	chartFolder   = "/etc/jobherald"
	secretsFolder = chartFolder + "/secrets/"
)

var (
	// These hold the service account's token, and an image's CA certificates.
	givenFolders = []string{"/var/run/secrets", "/etc/ssl", "/etc/pki", "/usr"}
	// The runtime, the kubelet and the chart set these.
	givenVariables = regexp.MustCompile(`^(PATH|HOME|HOSTNAME|KUBERNETES_(SERVICE_|PORT).*|GOMEMLIMIT|SQLITE_TMPDIR)$`)
)

// pod is what the chart's values say of the daemon's Pods. It is nil for any other file, and then nothing is refused.
type pod struct {
	Env []struct {
		Name  string
		Value *string
	}
	EnvFrom           []struct{ Prefix string } `yaml:"envFrom"`
	SecretFiles       []string                  `yaml:"secretFiles"`
	ExtraVolumeMounts []struct {
		MountPath string `yaml:"mountPath"`
	} `yaml:"extraVolumeMounts"`
	PodAnnotations map[string]string                       `yaml:"podAnnotations"`
	PodLabels      map[string]string                       `yaml:"podLabels"`
	ServiceAccount struct{ Annotations map[string]string } `yaml:"serviceAccount"`

	historyFolders []string
}

// useHelmValues narrows the document to the config that the chart would give the daemon.
func (d *document) useHelmValues() {
	values := d.section(d.root, "", "")
	values.checkShape("")
	d.root, d.pod = &yaml.Node{Kind: yaml.MappingNode}, &pod{}
	if config := values.find("config"); config != nil {
		d.root = config.value
	}
	for _, e := range values.entries {
		// One key at a time, because the library's error names none, and quotes values.
		if (&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{e.key, e.value}}).Decode(d.pod) != nil {
			values.errorf(e.key.Value, "must have the form that the chart's values.yaml shows")
		}
	}
	var config struct {
		Sinks []struct{ History struct{ SQLite string } }
	}
	_ = d.root.Decode(&config) // the load says what is wrong
	for _, sink := range config.Sinks {
		if file := strings.TrimSpace(sink.History.SQLite); file != "" {
			d.pod.historyFolders = append(d.pod.historyFolders, path.Dir(file))
		}
	}
}

// value returns a variable that the values spell out.
func (p *pod) value(name string) (value string, isSet bool) {
	if p == nil {
		return "", false
	}
	for _, variable := range p.Env {
		if variable.Name == name && variable.Value != nil {
			value, isSet = *variable.Value, true
		}
	}
	return value, isSet
}

// mayBeInjected reports whether the values give an admission webhook a cue to add files or variables.
func (p *pod) mayBeInjected() bool {
	return len(p.PodAnnotations)+len(p.PodLabels)+len(p.ServiceAccount.Annotations) > 0
}

// checkVariables fails if text has a ${VAR} that nothing can supply.
func (p *pod) checkVariables(text string) error {
	if p == nil || p.mayBeInjected() {
		return nil
	}
	for _, match := range variable.FindAllStringSubmatch(text, -1) {
		if name := match[1]; name != "" && !p.mayHaveVariable(name) {
			return fmt.Errorf("the environment variable %s is not set in the Pods; add it to env, or its Secret to envFrom", name)
		}
	}
	return nil
}

func (p *pod) mayHaveVariable(name string) bool {
	mayHave := givenVariables.MatchString(name)
	for _, variable := range p.Env {
		mayHave = mayHave || variable.Name == name
	}
	for _, source := range p.EnvFrom {
		mayHave = mayHave || strings.HasPrefix(name, source.Prefix)
	}
	return mayHave
}

// requireMount refuses a key of the chart's values whose file the Pods will not have.
func (b *Block) requireMount(key, file string) {
	if err := b.section.doc.pod.checkFile(file); err != nil {
		b.Errorf(key, "%v", err)
	}
}

// checkFile fails if nothing can supply the file. Its error does not quote the path, which may be a secret under the wrong key.
func (p *pod) checkFile(file string) error {
	if p == nil || file == "" {
		return nil
	}
	file = path.Join("/", file)
	isUnder := func(folder string) bool { return strings.HasPrefix(file, strings.TrimSuffix(folder, "/")+"/") }
	mayHave := slices.ContainsFunc(slices.Concat(givenFolders, p.historyFolders), isUnder)
	for _, mount := range p.ExtraVolumeMounts {
		at := path.Join("/", mount.MountPath)
		isMounted := file == at || isUnder(at)
		mayHave = mayHave || isMounted
	}
	// An injector stays out of the chart's own folder, unless it is told to go there.
	isSentThere := slices.ContainsFunc(slices.Collect(maps.Values(p.PodAnnotations)), func(value string) bool { return strings.Contains(value, chartFolder) })
	secret, _, hasKey := strings.Cut(strings.TrimPrefix(file, secretsFolder), "/")
	isInSecret := isUnder(secretsFolder) && hasKey
	mayBeInjected := isSentThere || p.mayBeInjected() && !isUnder(chartFolder)
	switch {
	case mayHave, mayBeInjected, isInSecret && slices.Contains(p.SecretFiles, secret):
		return nil
	case isInSecret:
		return fmt.Errorf("no Secret is mounted at %s%s; add %[2]s to secretFiles", secretsFolder, secret)
	}
	return errors.New("no volume is mounted at this path; use secretFiles and " + secretsFolder + "SECRET/KEY, or extraVolumeMounts")
}

var (
	credentialKey = regexp.MustCompile(`(?i)auth|cookie|key|password|secret|token|webhookURL`)
	// credentialInURL finds a password, a NATS token, a parameter that is named like a secret, or a path that looks random.
	credentialInURL = regexp.MustCompile(`(?i)://[^/@]*:[^/@\s]+@|(nats|tls|wss?)://[^/@\s]+@|(key|password|secret|sig|token)=[^&\s/]|` +
		`https?://[^/]*/.*([a-z0-9]{20}|[\w-]{40}|[0-9a-f]{8}(-[0-9a-f]{4}){3})`)
)

// warnOfLiteral takes the value of a key that may hold a secret. Many a URL and header holds none.
func (s *section) warnOfLiteral(key string, node *yaml.Node) {
	if s.doc.pod == nil {
		return
	}
	text := strings.ReplaceAll(node.Value, "$${", "$")
	literal := variable.ReplaceAllString(text, " ")
	isSpelledOut := credentialKey.MatchString(key) && literal == text
	if isSpelledOut || credentialInURL.MatchString(literal) {
		s.doc.warn(node.Line, "%s: this looks like a credential, and goes into a ConfigMap; keep it in a Secret, with secretFiles or envFrom", s.name(key))
	}
}
