package resolve

import (
	"fmt"
	"runtime"
	"testing"
)

// fleet is a repository with two environments and two layers, and n services in
// projects of 50, half in YAML and half in JSON.
func fleet(n int) tree {
	files := tree{
		RootFile:           "environments: {prod: {}, staging: {}}",
		"layers/logs.yaml": "precedence: 10\nservice: {env: [{name: LOG_LEVEL, value: info}]}",
		"layers/size.yaml": "precedence: 200\nmatch: {environment: prod}\nservice: {resources: {instanceType: large}}",
	}
	for i := range n {
		project := fmt.Sprintf("projects/project-%d/", i/50)
		if i%50 == 0 {
			files[project+"project.yaml"] = "service: {imagePullSecret: registry}"
			files[project+"environments/staging.yaml"] = ""
			files[project+"environments/prod.yaml"] = "services:\n"
		}
		files[project+"environments/prod.yaml"] += fmt.Sprintf("  service-%d:\n    service: {image: 'registry.example.com/service-%[1]d:1.0.0'}\n", i)
		format, extension := fleetYAML, "yaml"
		if i%2 == 0 {
			format, extension = fleetJSON, "json"
		}
		files[fmt.Sprintf("%sservice-%d.%s", project, i, extension)] = fmt.Sprintf(format, i)
	}
	return files
}

const fleetYAML = `name: service-%[1]d
service:
  image: registry.example.com/service-%[1]d:1.1.0
  labels: {team: shop}
  env:
    - {name: SHARD, value: "%[1]d"}
    - name: API_TOKEN
      secretKeyRef: {name: api, key: token}
  resources:
    autoscaling: {minInstances: 2}
`

const fleetJSON = `{
  "name": "service-%[1]d",
  "service": {
    "image": "registry.example.com/service-%[1]d:1.1.0",
    "labels": {"team": "shop"},
    "env": [
      {"name": "SHARD", "value": "%[1]d"},
      {"name": "API_TOKEN", "secretKeyRef": {"name": "api", "key": "token"}}
    ],
    "resources": {"autoscaling": {"minInstances": 2}}
  }
}
`

func TestWhatIsKeptOfAServiceIsSmall(t *testing.T) {
	const services, budget = 2000, 2 << 10
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before, r := live(), New("prod")
	if got := len(apply(t, r, fleet(services)).Services); got != services {
		t.Fatalf("resolved %d services", got)
	}
	each := (live() - before) / services
	if t.Logf("%d bytes a service", each); each > budget {
		t.Errorf("over the budget of %d", budget)
	}
	runtime.KeepAlive(r)
}
