package cluster

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/intern"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// trim drops what the control plane never reads before a resource is cached. Most
// of a resource's size is the record of who owns each field.
func trim(object any) (any, error) {
	if live, ok := object.(*resource.AnkkaService); ok {
		live.TypeMeta, live.Status.Rollout = metav1.TypeMeta{}, nil
		live.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: projection.Editor(live)}, {Manager: projection.Reporter(live), Subresource: "status"}}
		intern.Strings(&live.Spec)
	}
	return object, nil
}

// dropOthers keeps other projects' resources out of the cache, so that an instance's memory
// follows its own share of the fleet. No selector can say that: projects are given by patterns.
func (s *Session) dropOthers(source *toolscache.ListWatch) {
	other := func(live *resource.AnkkaService) bool {
		key, ours := s.Target.Key(live.Namespace, live.Name)
		return !ours || !s.projects.Has(key.Project)
	}
	list, begin := source.ListWithContextFunc, source.WatchFuncWithContext
	source.ListWithContextFunc = func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		listed, err := list(ctx, options)
		if all, ok := listed.(*resource.AnkkaServiceList); ok {
			all.Items = slices.Clone(slices.DeleteFunc(all.Items, func(live resource.AnkkaService) bool { return other(&live) }))
		}
		return listed, err
	}
	source.WatchFuncWithContext = func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
		changes, err := begin(ctx, options)
		if err != nil {
			return nil, err
		}
		return watch.Filter(changes, func(event watch.Event) (watch.Event, bool) {
			live, isResource := event.Object.(*resource.AnkkaService)
			return event, !isResource || event.Type == watch.Bookmark || !other(live)
		}), nil
	}
}

// unwatchedError ends a session that was asked about a project whose resources it drops.
type unwatchedError struct{ project string }

func (e unwatchedError) Error() string {
	return "it is starting again, to include project " + e.project
}

// Live returns a service's cached resource, or nil if there is none. It must not be modified.
// To ask about a project that the session does not cache ends it.
func (s *Session) Live(key manifest.Key) *resource.AnkkaService {
	if !s.projects.Has(key.Project) {
		s.end(unwatchedError{key.Project})
	}
	// A store in memory has no errors to give.
	object, _, _ := s.services.GetStore().GetByKey(s.Target.Namespace(key.Project) + "/" + key.Name)
	live, _ := object.(*resource.AnkkaService)
	return live
}

// Watch calls changed for each resource in the target's namespaces: at once for
// those that exist, with initial set, and then whenever one changes or goes.
func (s *Session) Watch(changed func(key manifest.Key, initial bool)) error {
	notify := func(object any, initial bool) {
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
	name, err := toolscache.DeletionHandlingObjectToName(object)
	key, ours := s.Target.Key(name.Namespace, name.Name)
	return key, ours && err == nil
}
