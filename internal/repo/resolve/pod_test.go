package resolve

import "testing"

func TestAPodPatchIsCheckedAtItsLine(t *testing.T) {
	inContainer := func(body string) string { return "spec:\n   containers:\n   - name: cart\n     " + body }
	for patch, want := range map[string]string{
		"nodeSelector: {a: b}":                           `5:4: …move it under spec`,
		"spec: {nodeSelecter: {a: b}}":                   `5:11: the key "nodeSelecter" is unknown in pod.spec: did you mean "nodeSelector"?`,
		"spec: {livenessProbe: {}}":                      `5:11: …into an item of containers`,
		"spec: {hostNetwork: yes}":                       `5:24: …write true or false`,
		"spec: {tolerations: {key: a}}":                  `5:24: pod.spec.tolerations must be a list`,
		"spec: {tolerations: [{key: a, effect: Never}]}": `5:42: …choose from NoSchedule`,
		"spec: {tolerations: [{value: a}]}":              `5:11: …has no key`,
		"spec: {nodeSelector: {a: b c}}":                 `5:26: …is refused by Kubernetes`,
		"spec: {restartPolicy: Never}":                   `5:11: …must be Always`,
		"spec: {serviceAccountName: admin}":              `5:11: a pod runs as the service's own account`,
		"spec: {volumes: [{emptyDir: {}}]}":              `5:21: an item of pod.spec.volumes has no name`,
		"spec: {containers: [{name: app, tty: true}]}":   `5:36: …needs an image…the service's own: cart`,
		"spec: {$patch: merge}":                          `5:19: …choose from delete, replace`,
		"metadata: {name: a}":                            `5:15: …only labels and annotations`,
		"metadata: {labels: null}":                       `5:15: pod: it cannot change the label`,

		"metadata: {labels: {app.kubernetes.io/name: a}}":                         `5:24: sorsa sets the label`,
		"spec: {volumes: [{name: a, emptyDir: {}, secret: {secretName: s}}]}":     `5:31: …has emptyDir and secret, and may have one`,
		"spec: {volumes: [{name: a, secret: {secretName: s, defaultMode: 644}}]}": `5:68: …from 0 to 511`,
		"spec: {volumes: [{name: a, persistentVolumeClaim: {}}]}":                 `5:31: …has no claimName`,

		inContainer("image: other:1"):                                           `8:8: the patch cannot set the image of cart`,
		inContainer("$patch: delete"):                                           `8:8: pod: it cannot remove the container cart`,
		inContainer("volumeMounts: [{name: data, mountPath: /a}]"):              `8:24: …the pod has no such volume`,
		inContainer("ports: [{containerPort: 70000}]"):                          `8:32: …from 1 to 65535`,
		inContainer("ports: [{containerPort: 81, name: http}]"):                 `8:…is that of another port`,
		inContainer("resources: {limits: {memory: lots}}"):                      `8:37: …such as 100m`,
		inContainer("livenessProbe: {periodSeconds: 5}"):                        `8:24: …does not say what it does`,
		inContainer("livenessProbe: {tcpSocket: {port: '80'}}"):                 `8:36: …a number without quotes`,
		inContainer("env: [{name: A, valueFrom: {fieldRef: {fieldPath: ip}}}]"): `8:47: …such as metadata.name`,
		inContainer("resources: {requests: {cpu: 2}, limits: {cpu: 1}}"):        `8:49: …above its limit`,
		inContainer("lifecycle: {preStop: {sleep: {seconds: 99}}}"):             `8:38: …raise service.stopTimeout`,
	} {
		t.Run(patch, func(t *testing.T) {
			wantProblems(t, problemsIn(resolveTree(t, withContainer("pod:\n "+patch))), cartFile+":"+want)
		})
	}
	const once = "pod: {spec: {initContainers: [{name: up, volumeMounts: [{name: a, mountPath: /a}]}]}}\ninit: [{name: up, command: [up], once: true}]"
	wantProblems(t, problemsIn(resolveTree(t, withContainer(once))), "4:60: …the pod has no such volume")
	wantProblems(t, warningsIn(t, DefaultEnvironment, withContainer("pod: {spec: {hostNetwork: true}}")), "4:16: …baseline…hostNetwork")
	wantProblems(t, problemsIn(resolveTree(t, withContainer("pod: {spec: {hostPID: true}}\nsecurity: {restricted: true}"))), "security.restricted forbids")
}

func TestWhatTeamsWriteInAPodIsAccepted(t *testing.T) {
	files := withContainer(`pod:
  metadata: {labels: {version: v1}, annotations: {prometheus.io/port: "9090"}}
  spec:
    automountServiceAccountToken: false
    priorityClassName: high
    shareProcessNamespace: true
    dnsConfig: {options: [{name: ndots, value: 2}]}
    hostAliases: [{ip: 10.0.0.1, hostnames: [a.example.com]}]
    imagePullSecrets: [{name: a}, {name: b}]
    securityContext: {supplementalGroups: [1, 2], fsGroupChangePolicy: OnRootMismatch, sysctls: [{name: net.ipv4.tcp_syncookies, value: 1}]}
    tolerations: [{operator: Exists}, {key: a, effect: NoExecute, tolerationSeconds: 30}]
    affinity:
      nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [b]}]}]}}
      podAntiAffinity:
        preferredDuringSchedulingIgnoredDuringExecution:
          - {weight: 1, podAffinityTerm: {topologyKey: zone, labelSelector: {matchLabels: {a: b}}}}
    topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, whenUnsatisfiable: DoNotSchedule, labelSelector: {}}]
    volumes:
      - {name: cache, emptyDir: {medium: Memory, sizeLimit: 1Gi}}
      - {name: bare, emptyDir: }
      - {name: data, ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}}}
      - name: all
        projected:
          sources:
            - serviceAccountToken: {path: token, expirationSeconds: 3600}
            - downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}
            - configMap: {name: a, optional: true, items: [{key: a, path: b, mode: 256}]}
    initContainers:
      - {name: proxy, image: 'proxy:1', restartPolicy: Always, startupProbe: {httpGet: {port: 1, httpHeaders: [{name: A, value: ""}]}}}
    containers:
      - name: cart
        workingDir: /app
        imagePullPolicy: Always
        ports: [{containerPort: 53, protocol: UDP, name: dns}]
        envFrom: [{secretRef: {name: a, optional: true}}]
        env:
          - {name: GOMAXPROCS, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}
          - {name: TEAM, valueFrom: {fieldRef: {fieldPath: "metadata.labels['team']"}}}
        readinessProbe: {exec: {command: [ready]}}
        lifecycle: {preStop: {exec: {command: [stop]}}}
        resources: {limits: {nvidia.com/gpu: 1, hugepages-2Mi: 4Mi, memory: 1Gi}}
        volumeMounts: [{name: cache, mountPath: /cache, subPath: a/b}]`)
	checkRoundTrip(t, only(t, resolveTree(t, files)))
	wantProblems(t, warningsIn(t, DefaultEnvironment, files))
}

func TestAPodPatchTakesItsTypesFromKubernetes(t *testing.T) {
	m := only(t, resolveTree(t, withContainer(`pod:
  metadata: {creationTimestamp: null, annotations: {scrape: true, port: 9090}}
  spec:
    volumes: [{name: a, secret: {secretName: s, defaultMode: 0440}}]
    $setElementOrder/containers: [{name: cart}]
    containers: [{name: cart, readinessProbe: null, livenessProbe: {tcpSocket: {port: http}}, resources: {limits: {cpu: 0.5}}}]`)))
	checkRoundTrip(t, m)
	const want = `{"metadata":{"annotations":{"port":"9090","scrape":"true"}},"spec":{"$setElementOrder/containers":[{"name":"cart"}],` +
		`"containers":[{"livenessProbe":{"tcpSocket":{"port":"http"}},"name":"cart","readinessProbe":null,"resources":{"limits":{"cpu":"500m"}}}],` +
		`"volumes":[{"name":"a","secret":{"defaultMode":288,"secretName":"s"}}]}}`
	if m.Service.Pod != want {
		t.Errorf("got %s", m.Service.Pod)
	}
}

func TestPodPatchesCombineAsIfWrittenInOnePlace(t *testing.T) {
	for _, c := range []struct{ low, high, want string }{
		{"nodeSelector: {a: b, c: d}", "nodeSelector: {c: e}", "nodeSelector: {a: b, c: e}"},
		{"nodeSelector: {a: b}", "nodeSelector: null", "nodeSelector: null"},
		{"nodeSelector: {a: b}", "nodeSelector: {$patch: replace, c: d}", "nodeSelector: {$patch: replace, c: d}"},
		{"tolerations: [{key: a}]", "tolerations: [{key: b}]", "tolerations: [{key: b}]"},
		{
			"containers: [{name: log, image: 'log:1', env: [{name: A, value: a}]}]",
			"containers: [{name: cart, tty: true}, {name: log, env: [{name: B, value: b}]}]",
			"containers: [{name: log, image: 'log:1', env: [{name: A, value: a}, {name: B, value: b}]}, {name: cart, tty: true}]",
		},
		{"containers: [{name: log, image: 'log:1'}]", "containers: [{name: log, $patch: delete}]", "containers: [{name: log, $patch: delete}]"},
	} {
		layered := only(t, resolveTree(t, withContainer("pod: {spec: {"+c.high+"}}").with(tree{projectFile: "service: {pod: {spec: {" + c.low + "}}}"})))
		if whole := only(t, resolveTree(t, withContainer("pod: {spec: {"+c.want+"}}"))); layered.Digest != whole.Digest {
			t.Errorf("%s under %s gives %s", c.low, c.high, layered.Service.Pod)
		}
	}
}

func TestEachValueOfAPodPatchHasProvenanceAndCanConflict(t *testing.T) {
	files := withContainer("pod: {spec: {nodeSelector: {pool: shop}}}")
	r := New(DefaultEnvironment)
	apply(t, r, files.with(tree{projectFile: "service: {pod: {spec: {nodeSelector: {pool: any, os: linux}}}}"}))
	got, _ := r.Explain(cart)
	pool, os := got.Provenance["pod.spec.nodeSelector.pool"], got.Provenance["pod.spec.nodeSelector.os"]
	if pool.Value != "shop" || pool.Line != 4 || len(pool.Displaced) != 1 || os.File != projectFile {
		t.Errorf("got %+v and %+v", pool, os)
	}
	for _, rival := range []string{"{pool: other}", "null", "{$patch: replace, a: b}"} {
		layer := tree{"layers/a.yaml": "precedence: 100\nservice: {pod: {spec: {nodeSelector: " + rival + "}}}"}
		wantProblems(t, problemsIn(resolveTree(t, files.with(layer))), "pod.spec.nodeSelector.pool differs here and at…both at precedence 100")
	}
}

func TestAPodPatchCannotTakeWhatIsThePlatforms(t *testing.T) {
	for patch, want := range map[string]string{
		"spec: {volumes: [{name: a, secret: {secretName: ankka-db-ca}}]}":                                                   "for its own Secrets",
		"spec: {volumes: [{name: a, projected: {sources: [{secret: {name: ankka-db-ca}}]}}]}":                               "for its own Secrets",
		"spec: {containers: [{name: cart, envFrom: [{secretRef: {name: ankka-db-ca}}]}]}":                                   "for its own Secrets",
		"spec: {containers: [{name: cart, env: [{name: A, valueFrom: {secretKeyRef: {name: ankka-db-ca, key: ca.key}}}]}]}": "for its own Secrets",
		"metadata: {annotations: {sorsa/once: x}}":                                                                          "is the platform's",
	} {
		wantProblems(t, problemsIn(resolveTree(t, withContainer("pod: {"+patch+"}"))), want)
	}
	only(t, resolveTree(t, withContainer("database: platform\ninit: [{name: up, command: [up], once: true}]\npod: {spec: {containers: [{name: cart, tty: true}]}}")))
}
