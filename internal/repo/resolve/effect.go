package resolve

import (
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// Every accepted setting takes effect as written, or gets a warning here. A test beside the
// operator's renderer tries each field under each hosting, so that a new field cannot escape.

func (d *draft) adviseOnEffects() {
	s := &d.service
	d.adviseOnSupport(s)
	d.adviseOnSize(s)
	d.adviseOnPorts(s)
	d.adviseOnCount(s)
	d.adviseOnCitations(s)
	for _, step := range s.Init {
		d.advise(s.Scheduled() || step.Timeout.Length() <= s.RolloutDeadline(), "init rollout.deadline",
			"the step %s may take %s, but the rollout fails after %s: raise rollout.deadline", step.Name, step.Timeout, s.Rollout.Deadline)
	}
}

// idleIf warns that a field has no effect, if a file sets it.
func (d *draft) idleIf(idle bool, field, reason string) {
	if idle && d.isSet(field) {
		d.advise(false, field, "%s has no effect %s", field, reason)
	}
}

func (d *draft) adviseOnSupport(s *manifest.Service) {
	const message = "sorsa-operator does not support %s, and fails the service: remove it, unless the cluster runs ankka's operator"
	d.advise(s.Hosting != manifest.HostingWasm, "hosting", message, "wasm hosting")
	d.advise(len(s.Mounts) == 0, "mounts", message, "mounts")
	d.advise(len(s.Callers) == 0, "callers", message, "callers")
	d.advise(!s.ProvisionObjectStorage, "provisionObjectStorage", message, "provisionObjectStorage")
	d.advise(len(s.Buckets) == 0, "buckets", message, "buckets")
}

func (d *draft) adviseOnSize(s *manifest.Service) {
	d.idleIf(s.Hosting != manifest.HostingProcess, "resources.process", "without process hosting: size the service with resources.requests and resources.limits")
	d.idleIf(!s.UsesInstanceType(), "resources.instanceType", "beside resources.requests and resources.limits, which take its place: remove it")
}

func (d *draft) adviseOnPorts(s *manifest.Service) {
	d.idleIf(!s.HTTP, "port", "with http: false: remove one of them")
	d.idleIf(s.HTTP && len(s.Ports) > 0, "port", "beside ports, which takes its place: remove it")
	d.idleIf(!s.HTTP && len(s.Ports) > 0, "http", "beside ports, which says what the service serves: remove it")
	d.idleIf(!s.GRPC, "grpcPort", "without grpc: true: add that, or remove it")
	for name, probe := range probes(s) {
		d.idleIf(len(probe.Command) > 0, name+".port", "on a probe that runs a command: remove it")
	}
}

func (d *draft) adviseOnCount(s *manifest.Service) {
	const autoscaling = "resources.autoscaling."
	bounds := s.Resources.Autoscaling
	d.idleIf(true, autoscaling+"targetCpuPercent", "on the number of instances: write scaling.cpuPercent")
	d.idleIf(s.Scaling == nil && bounds.MaxInstances != bounds.MinInstances, autoscaling+"maxInstances", "without scaling, and minInstances is a fixed count: add scaling, or remove it")
	if s.Scheduled() {
		const reason = "on a scheduled service: remove it"
		d.idleIf(s.HTTP, "port", reason)
		d.idleIf(s.HTTP, "http", reason)
		d.idleIf(bounds.MinInstances > 1, autoscaling+"minInstances", reason)
		for _, field := range []string{"rollout.maxUnavailable", "rollout.maxExtra", "rollout.failureThreshold"} {
			d.idleIf(true, field, reason)
		}
	}
	scaling := s.Scaling
	if scaling == nil {
		return
	}
	followsMetrics := scaling.CPUPercent+scaling.MemoryPercent+len(scaling.Metrics)+len(scaling.Queues) > 0
	d.idleIf(!followsMetrics, "scaling.stabilization", "on schedules, and there is no other signal: remove it")
	d.idleIf(bounds.MinInstances == bounds.MaxInstances, "scaling", "while minInstances equals maxInstances: raise maxInstances")
	for _, name := range []string{"cpu", "memory"} {
		isSized := s.Resources.Requests[name] != "" || s.Resources.Limits[name] != "" || s.UsesInstanceType()
		d.idleIf(!isSized, "scaling."+name+"Percent", "without a request to be a percentage of: set resources.requests."+name)
	}
	for _, window := range scaling.Schedules {
		d.advise(window.Minimum <= bounds.MaxInstances, "scaling.schedules "+autoscaling+"maxInstances",
			"the window from %s asks for %d instances, and gets maxInstances, which is %d: raise that", window.From, window.Minimum, bounds.MaxInstances)
		d.advise(window.Minimum > bounds.MinInstances, "scaling.schedules "+autoscaling+"minInstances",
			"the window from %s has no effect, since minInstances is already %d: raise its minimum", window.From, bounds.MinInstances)
	}
}

// A kubelet expands $(NAME) in a variable from the variables before it, and in a command from all.
// It leaves any other citation as it is, and turns $$ into $.

var (
	// lostDollar finds a $$ that escapes nothing. Whoever writes $$$$ knows the rule.
	lostDollar = regexp.MustCompile(`(^|[^$])\$\$([^$(]|$)`)
	// usualName leaves out what a shell would run, such as $(hostname).
	usualName = regexp.MustCompile(`^[A-Z_][A-Z0-9_]*$`)
)

func (d *draft) adviseOnCitations(s *manifest.Service) {
	commands := map[string][]string{"command": s.Command, "args": s.Args}
	for _, step := range s.Init {
		commands["init"] = append(commands["init"], step.Command...)
	}
	cites := false
	judge := func(field, text string) {
		if strings.Contains(text, "$") {
			d.advise(!lostDollar.MatchString(text), field, "Kubernetes turns each $$ in %s into one $: write $$$$ to keep both", field)
			cites = cites || len(manifest.Citations(text)) > 0
		}
	}
	for _, v := range s.Env {
		judge("env."+v.Name, v.Value)
	}
	for field, words := range commands {
		judge(field, strings.Join(words, " "))
	}
	if !cites {
		return
	}
	pods, err := d.podService().Pods()
	if err != nil {
		return // checkPod has reported it
	}
	for _, c := range pods.Main.Spec.Containers {
		d.adviseOnVariables(s, &c)
		for field, words := range commands {
			for _, name := range manifest.Citations(strings.Join(words, " ")) {
				d.advise(c.Image != s.Image || !usualName.MatchString(name) || isDefined(s, &c, c.Env, name), field,
					"%s cites $(%s), and there is no such variable, so the text stays as it is: set the variable, or write $$(%[2]s)", field, shorten(name))
			}
		}
	}
}

func (d *draft) adviseOnVariables(s *manifest.Service, c *corev1.Container) {
	for i, v := range c.Env {
		field := "env." + v.Name
		for _, name := range manifest.Citations(v.Value) {
			switch {
			case len(d.warnings) > maxProblems:
				return
			case isDefined(s, c, c.Env[:i], name) || !variablePattern.MatchString(name) || !d.isSet(field):
			case slices.ContainsFunc(c.Env, func(later corev1.EnvVar) bool { return later.Name == name }):
				d.advise(false, field, "%s cites $(%s), which is set after it, so the text stays as it is: read %[2]s in the program, or cite it in args", v.Name, name)
			case usualName.MatchString(name) && !manifest.LooksSecret(v.Name):
				d.advise(false, field, "%s cites $(%s), and its container has no such variable, so the text stays as it is: set the variable, or write $$(%[2]s)", v.Name, shorten(name))
			default:
				// The name may be a piece of a password.
				d.advise(false, field, "%s cites a variable that its container does not have, so the text stays as it is: set the variable, or write $$( for $(", v.Name)
			}
		}
	}
}

// isDefined errs towards yes where the name may be a key of a Secret or a ConfigMap.
func isDefined(s *manifest.Service, c *corev1.Container, env []corev1.EnvVar, name string) bool {
	return slices.ContainsFunc(env, func(v corev1.EnvVar) bool { return v.Name == name }) ||
		len(c.EnvFrom) > 0 && strings.HasPrefix(name, podtemplate.EnvDatabase) ||
		slices.ContainsFunc(s.EnvFrom, func(from resource.EnvSource) bool { return strings.HasPrefix(name, from.Prefix) })
}
