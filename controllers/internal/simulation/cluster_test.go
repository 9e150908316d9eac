package simulation

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// cluster stores resources as an API server does. Each change makes a new copy.
type cluster struct {
	resources map[manifest.Key]*resource.AnkkaService
	made      int
	// crashed holds the versions that were Ready and have since failed.
	crashed map[version]bool
	// reports are status writes that the operator has decided on and not yet sent.
	reports []*resource.AnkkaService
}

func (c *cluster) edit(key manifest.Key, change func(*resource.AnkkaService)) {
	before := c.resources[key]
	if before == nil {
		return
	}
	after := before.DeepCopy()
	change(after)
	if !reflect.DeepEqual(before.Spec, after.Spec) {
		after.Generation++
	}
	c.resources[key] = after
}

// apply reports false where the API server would refuse the intent's UID.
func (c *cluster) apply(key manifest.Key, intent *resource.AnkkaService) bool {
	live := c.resources[key]
	if intent.UID != "" && (live == nil || live.UID != intent.UID) {
		return false
	}
	if live == nil {
		c.made++
		live = intent.DeepCopy()
		live.UID, live.Generation = types.UID(fmt.Sprint(c.made)), 1
		c.resources[key] = live
		return true
	}
	c.edit(key, func(live *resource.AnkkaService) {
		live.Spec = *intent.Spec.DeepCopy()
		for _, name := range projection.StampAnnotations {
			delete(live.Annotations, name)
		}
		maps.Copy(live.Annotations, intent.Annotations)
	})
	return true
}

// editAs changes a resource's image, as someone other than sorsa.
func (c *cluster) editAs(manager string, key manifest.Key) {
	c.edit(key, func(live *resource.AnkkaService) {
		live.Spec.Image, live.ManagedFields = handImage, append(live.ManagedFields, metav1.ManagedFieldsEntry{Manager: manager})
	})
}

// version is one generation of one service.
type version struct {
	service    string
	generation int64
}

func versionOf(spec resource.Spec) version {
	return version{spec.ProjectID + "/" + spec.ServiceName, spec.Generation}
}

// crash makes a version that is Ready fail from now on.
func (c *cluster) crash(key manifest.Key) {
	if live := c.resources[key]; live != nil && live.Status.Lifecycle == resource.LifecycleReady {
		c.crashed[versionOf(live.Spec)] = true
	}
}

func (c *cluster) fate(spec resource.Spec) resource.Lifecycle {
	if c.crashed[versionOf(spec)] && !spec.Paused {
		return resource.LifecycleFailed
	}
	return fate(spec)
}

// fate is what an image comes to, unless it crashes later.
func fate(spec resource.Spec) resource.Lifecycle {
	switch {
	case spec.Paused:
		return resource.LifecyclePaused
	case strings.Contains(spec.Image, ":bad"), slices.ContainsFunc(spec.Env, func(v resource.EnvVar) bool { return v.Name == "BAD" }):
		return resource.LifecycleFailed
	case strings.Contains(spec.Image, ":slow"):
		return resource.LifecycleUpdateInProgress
	default:
		return resource.LifecycleReady
	}
}

// decide has the operator form a report on a resource as it is now.
func (c *cluster) decide(key manifest.Key, lifecycle func(resource.Spec) resource.Lifecycle) {
	if live := c.resources[key]; live != nil {
		report := live.DeepCopy()
		report.Status = resource.Status{Generation: live.Spec.Generation, ObservedGeneration: live.Generation, Lifecycle: lifecycle(live.Spec)}
		c.reports = append(c.reports, report)
	}
}

func keyOf(live *resource.AnkkaService) manifest.Key {
	return manifest.Key{Project: live.Spec.ProjectID, Name: live.Spec.ServiceName}
}

// template stands for all that makes pods roll.
func template(spec resource.Spec) string { return fmt.Sprint(build(spec.Image), " ", spec.Restarts) }
