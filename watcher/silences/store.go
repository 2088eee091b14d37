package silences

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationclient "k8s.io/client-go/kubernetes/typed/coordination/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"

	"github.com/jobherald/jobherald/config"
	"github.com/jobherald/jobherald/watcher/daemon"
)

// requestTime bounds a command, with its retries.
const requestTime = 30 * time.Second

// ErrNotFound is wrapped by the error for an ID that no silence has.
var ErrNotFound = errors.New("no such silence")

// Store is one instance's ConfigMap.
type Store struct {
	cluster    *rest.Config
	instance   config.Instance
	name       string
	configMaps coreclient.ConfigMapInterface
	leases     coordinationclient.LeaseInterface
	// saving has a replica's callers take turns, so that at most one reads the saved state.
	saving sync.Mutex
}

// Open makes no request.
func Open(cluster *rest.Config, instance config.Instance) (*Store, error) {
	core, err := coreclient.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	coordination, err := coordinationclient.NewForConfig(cluster)
	if err != nil {
		return nil, err
	}
	return &Store{
		cluster: cluster, instance: instance, name: instance.Name + "-silences",
		configMaps: core.ConfigMaps(instance.Namespace), leases: coordination.Leases(instance.Namespace),
	}, nil
}

// get returns an empty ConfigMap for an instance that has none yet. It fails if there is no such instance,
// since a silence in the wrong namespace would look as if it worked.
func (s *Store) get(ctx context.Context) (*corev1.ConfigMap, error) {
	configMap, err := s.configMaps.Get(ctx, s.name, metav1.GetOptions{})
	if !apierrors.IsNotFound(err) {
		return configMap, err
	}
	if _, err := s.leases.Get(ctx, s.instance.Name, metav1.GetOptions{}); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("%w named %s in namespace %s; say where it runs with -n and --instance, or --config",
			daemon.ErrNoInstance, s.instance.Name, s.instance.Namespace)
	}
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: s.name}}, nil
}

func (s *Store) read(ctx context.Context) (Contents, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	configMap, err := s.get(ctx)
	if err != nil {
		return Contents{}, s.explain(err, "get")
	}
	return decodeAll(configMap.Data), nil
}

// List returns the silences that have not ended, the soonest to end first, and a problem for each value that has no effect.
func (s *Store) List(ctx context.Context) (silences []Silence, problems []error, err error) {
	all, err := s.read(ctx)
	return all.Silences, all.Problems, err
}

func newID() string { return strings.ToLower(rand.Text()[:8]) }

// Add returns the new silence's ID.
func (s *Store) Add(ctx context.Context, silence Silence) (string, error) {
	if err := silence.Validate(); err != nil {
		return "", fmt.Errorf("%w: %w", ErrInvalid, err)
	}
	id := newID()
	return id, s.edit(ctx, func(data map[string]string) error { return put(data, id, silence) })
}

// Expire ends a silence now.
func (s *Store) Expire(ctx context.Context, id string) error {
	return s.edit(ctx, func(data map[string]string) error {
		if _, found := data[id]; !found || isAction(id) {
			return fmt.Errorf("%w: %q has ended, or never was; `jobherald silence list` shows the IDs", ErrNotFound, id)
		}
		delete(data, id)
		return nil
	})
}

// LeaderProblem returns why the leader does not see the ConfigMap's changes, or "".
func (s *Store) LeaderProblem(ctx context.Context) (string, error) {
	return daemon.ReadSilenceProblem(ctx, s.cluster, s.instance)
}

// edit also drops the silences that have ended, so that the daemon need not write here.
func (s *Store) edit(ctx context.Context, change func(data map[string]string) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTime)
	defer cancel()
	isRace := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	backoff := retry.DefaultRetry
	backoff.Steps, backoff.Jitter = 20, 10 // a script may add many side by side
	return s.explain(retry.OnError(backoff, isRace, func() error {
		configMap, err := s.get(ctx)
		if err != nil {
			return err
		}
		if configMap.Data == nil {
			configMap.Data = map[string]string{}
		}
		maps.DeleteFunc(configMap.Data, func(id, value string) bool {
			silence, err := decodeSilence(id, value)
			return err == nil && !time.Now().Before(silence.EndsAt)
		})
		if err := change(configMap.Data); err != nil {
			return err
		}
		if configMap.ResourceVersion == "" {
			_, err = s.configMaps.Create(ctx, configMap, metav1.CreateOptions{})
		} else {
			_, err = s.configMaps.Update(ctx, configMap, metav1.UpdateOptions{})
		}
		return err
	}), "get,create,update")
}

func (s *Store) explain(err error, verbs string) error {
	if apierrors.IsForbidden(err) {
		return fmt.Errorf("%w; bind a Role in namespace %s that allows %s on the ConfigMap %s", err, s.instance.Namespace, verbs, s.name)
	}
	return err
}
