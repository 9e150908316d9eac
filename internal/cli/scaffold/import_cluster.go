package scaffold

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sorsa-gitops/sorsa/internal/cli/term"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/projection"
	"github.com/sorsa-gitops/sorsa/internal/core/state"
	"github.com/sorsa-gitops/sorsa/internal/repo/edit"
)

// assumedProtocol is the one that every platform of this major version runs.
const assumedProtocol = "1.0"

var neverInAResource = []string{
	"runtime and rollout.autoRollback: no resource has them; add them where you use them",
	"organizations, and the platform's version and protocol: add them to sorsa.yaml",
}

func (o *importOptions) fromCluster(cmd *cobra.Command, d *draft) error {
	if err := projection.CheckPrefix(o.prefix); err != nil {
		return term.Usagef("--namespace-prefix %v", err)
	}
	cluster, err := o.readCluster(cmd.Context())
	if err != nil {
		return err
	}
	c, err := compose(d, o.environment, o.baseDomain)
	if err != nil {
		return err
	}
	services, unrecovered, err := cluster.describe(c)
	if err != nil {
		return err
	}
	if err := c.addEnvironmentFiles(services, true); err != nil {
		return err
	}
	found, err := c.verify(services, cluster.compare)
	if err != nil {
		return err
	}
	if err := d.write(); err != nil {
		return err
	}
	say(cmd, "Services found: %d. Files written to %s: %d.", len(services), d.dir, len(d.added))
	list(cmd, "Not recovered:", append(unrecovered, neverInAResource...))
	list(cmd, "Check before you commit:", found.warnings)
	list(cmd, "Adopting would change these, so mend them first:", found.changes)
	if len(found.changes) > 0 {
		return term.Failed
	}
	say(cmd, "")
	say(cmd, "The files give every service the spec that it has, so `sorsa run --adopt` will roll no pod.")
	say(cmd, "Stop ankka's control plane first: it deletes the resources that it does not know.")
	return nil
}

// describe adds a descriptor for each new service, and says what it had to assume.
func (in *inventory) describe(c *composition) (services []imported, unrecovered []string, err error) {
	for _, f := range in.services {
		spec := &f.live.Spec
		s := imported{f.key, projection.Recover(spec), manifest.State{Exposed: spec.Exposed, Hostnames: spec.CustomHostnames}}
		// A pause that only an emergency override asks for does not belong in Git.
		if s.state.Paused = spec.Paused && f.live.Annotations[projection.AnnotationPausedByOverride] == ""; s.state.Paused {
			unrecovered = append(unrecovered, fmt.Sprintf("%s: whether it is paused or its organization is suspended; it is written as paused", f.key))
		}
		if services = append(services, s); c.wasDescribed(f.key) {
			continue
		}
		if s.service.Hosting == manifest.HostingProcess || s.service.Hosting == manifest.HostingWasm {
			s.service.Protocol = assumedProtocol
			unrecovered = append(unrecovered, fmt.Sprintf("%s: its protocol, which is written as %s; put the real one in %s", f.key, assumedProtocol, descriptorPath(f.key)))
		}
		descriptor, err := edit.Descriptor(f.key.Name, s.service)
		if err != nil {
			return nil, nil, err
		}
		if err := c.addDescriptor(f.key, descriptor); err != nil {
			return nil, nil, err
		}
	}
	return services, unrecovered, nil
}

// compare projects a manifest as a control plane would, and compares the result with the live resource.
func (in *inventory) compare(found *findings, i int, m *manifest.Manifest) {
	f := in.services[i]
	for _, field := range f.unknown {
		found.change(f.key, "its spec has an %v, which this sorsa would remove", field)
	}
	spec := &f.live.Spec
	intent, lacking := in.target.Intent(&state.Service{
		Key: f.key, Asked: &state.Content{Digest: m.Digest, Service: m.Service}, Override: projection.OverrideOf(f.live),
		Desired: state.Desired{Generation: spec.Generation, Restarts: int64(spec.Restarts), State: m.State},
	}, f.live)
	if spec.Database == "" {
		intent.Spec.Database = "" // it only repeats provisionDatabase, and adoption ignores it too
	}
	if fields := slices.Concat(lacking, projection.Differences(intent, f.live)); len(fields) > 0 {
		found.change(f.key, "no descriptor here gives its %s", strings.Join(fields, ", "))
	}
}
