package cluster

import (
	"encoding/json"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// packed is a cached resource. As JSON it takes a third of the memory that it would as
// a struct with its maps, and gives the garbage collector nothing to follow.
type packed struct {
	namespace, name, version string
	json                     []byte
}

// GetObjectMeta is how an informer names what it holds.
func (p *packed) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: p.namespace, Name: p.name, ResourceVersion: p.version}
}

// pack also drops the record of who owns each field, which is most of a resource's size,
// and the times in its status. Nothing here reads those, and not every time that parses
// can be printed and parsed again.
func pack(object any) (any, error) {
	live, ok := object.(*resource.AnkkaService)
	if !ok {
		return object, nil
	}
	slim := *live
	slim.TypeMeta, slim.ManagedFields = metav1.TypeMeta{}, nil
	slim.Status.Conditions, slim.Status.Rollout = slices.Clone(live.Status.Conditions), nil
	for i := range slim.Status.Conditions {
		slim.Status.Conditions[i].LastTransitionTime = metav1.Time{}
	}
	if last := projection.LastEdit(live.ManagedFields); last != nil {
		slim.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: last.Manager}}
	}
	data, err := json.Marshal(&slim)
	return &packed{namespace: live.Namespace, name: live.Name, version: live.ResourceVersion, json: data}, err
}

func (p *packed) unpack() *resource.AnkkaService {
	var live resource.AnkkaService
	if err := json.Unmarshal(p.json, &live); err != nil {
		panic(fmt.Sprintf("the cache cannot read what it wrote for %s/%s: %v", p.namespace, p.name, err))
	}
	return &live
}

func (s *Session) cached(key manifest.Key) *packed {
	// A store in memory has no errors to give.
	object, _, _ := s.services.GetStore().GetByKey(s.Target.Namespace(key.Project) + "/" + key.Name)
	found, _ := object.(*packed)
	return found
}

// Live returns a service's cached resource, or nil if there is none.
func (s *Session) Live(key manifest.Key) *resource.AnkkaService {
	found := s.cached(key)
	if found == nil {
		return nil
	}
	return found.unpack()
}

// Version returns the version of a service's cached resource, or "" if there is none.
func (s *Session) Version(key manifest.Key) string {
	if found := s.cached(key); found != nil {
		return found.version
	}
	return ""
}

// Watch calls changed for each resource in the target's namespaces: at once for
// those that exist, with initial set, and then whenever one changes or goes.
func (s *Session) Watch(changed func(key manifest.Key, initial bool)) error {
	notify := func(object any, initial bool) {
		if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
			object = tombstone.Obj
		}
		if key, ok := s.keyOf(object); ok {
			changed(key, initial)
		}
	}
	_, err := s.services.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    notify,
		UpdateFunc: func(_, object any) { notify(object, false) },
		DeleteFunc: func(object any) { notify(object, false) },
	})
	return err
}

// Keys lists the services that have a resource in the target's namespaces, whoever owns it.
func (s *Session) Keys() []manifest.Key {
	var keys []manifest.Key
	for _, object := range s.services.GetStore().List() {
		if key, ok := s.keyOf(object); ok {
			keys = append(keys, key)
		}
	}
	return keys
}

func (s *Session) keyOf(object any) (manifest.Key, bool) {
	found, ok := object.(*packed)
	if !ok {
		return manifest.Key{}, false
	}
	return s.Target.Key(found.namespace, found.name)
}
