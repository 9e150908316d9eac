package manifest

import (
	"slices"
	"strings"

	"k8s.io/utils/ptr"
)

var instanceTypes = map[string]Size{
	"small":  {CPU: 500, Memory: 512},
	"medium": {CPU: 1000, Memory: 1024},
	"large":  {CPU: 2000, Memory: 2048},
}

// The prefixes of the variables by which a service brings its own backing service.
const (
	DatabasePrefix    = "ANKKA_DB_"
	BrokerPrefix      = "ANKKA_KAFKA_"
	ObjectStorePrefix = "ANKKA_S3_"
)

// CPUMillis returns the CPU of one instance.
func (s *Service) CPUMillis() int { return int(instanceTypes[s.Resources.InstanceType].CPU) }

// MemoryMiB returns the memory of one instance.
func (s *Service) MemoryMiB() int { return int(instanceTypes[s.Resources.InstanceType].Memory) }

// ProcessCPUMillis returns the CPU of the program's own container, or 0 if none is asked for.
func (s *Service) ProcessCPUMillis() int {
	return int(ptr.Deref(s.Resources.Process, Size{}).CPU)
}

// ProcessMemoryMiB returns the memory of the program's own container, or 0 if none is asked for.
func (s *Service) ProcessMemoryMiB() int {
	return int(ptr.Deref(s.Resources.Process, Size{}).Memory)
}

// HasCompute reports whether the service writes its own requests or limits.
func (s *Service) HasCompute() bool { return len(s.Resources.Requests)+len(s.Resources.Limits) > 0 }

// UsesInstanceType reports whether instanceType sizes the service. Requests and limits take its place.
func (s *Service) UsesInstanceType() bool { return s.Resources.InstanceType != "" && !s.HasCompute() }

// Scheduled reports whether the service runs at set times, and not all the time.
func (s *Service) Scheduled() bool { return s.Schedule != nil }

// UsesPort reports whether the service serves HTTP on Port.
func (s *Service) UsesPort() bool { return s.HTTP && len(s.Ports) == 0 && !s.Scheduled() }

// SuppliesDatabase reports whether the service's variables name a database of its own.
func (s *Service) SuppliesDatabase() bool { return s.hasVariable(DatabasePrefix) }

// ProvisionDatabase reports whether the platform makes the service a database.
func (s *Service) ProvisionDatabase() bool {
	if s.Hosting == HostingContainer {
		return s.Database == DatabasePlatform
	}
	return s.Hosting != HostingWeb && s.Database != DatabaseNone && !s.SuppliesDatabase()
}

// ProvisionBroker reports whether the platform makes the service known to its broker.
func (s *Service) ProvisionBroker() bool {
	return s.Hosting != HostingWeb && s.Hosting != HostingContainer && !s.hasVariable(BrokerPrefix)
}

func (s *Service) hasVariable(prefix string) bool {
	return slices.ContainsFunc(s.Env, func(v EnvVar) bool { return strings.HasPrefix(v.Name, prefix) })
}

// HostLabel returns the first label of the service's hostname. Two services can
// share one: a-b in project c, and a in project b-c.
func HostLabel(key Key) string { return key.Name + "-" + key.Project }

// Hostname returns where the service answers when exposed, or "" if there is no base domain.
func Hostname(key Key, baseDomain string) string {
	if baseDomain == "" {
		return ""
	}
	return HostLabel(key) + "." + baseDomain
}
