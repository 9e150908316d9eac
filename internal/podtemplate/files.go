package podtemplate

import (
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// AnnotationStored lists the ConfigMaps that were made for a template, with commas between
	// them. They must stay for as long as a pod of that template can start.
	AnnotationStored = "sorsa/stored"

	filesInfix   = "-files-"
	sealedInfix  = "-sealed-"
	filesVolume  = "sorsa-files"
	sealedVolume = "sorsa-sealed"
	executable   = 0o755
)

// Files returns the content of the service's plain files by key, and the name of the ConfigMap
// for it. The name follows from the content, so a change is a rollout. It is "" if there are none.
func (s Service) Files() (name string, content map[string][]byte) {
	content = map[string][]byte{}
	for at, file := range s.Spec.Files {
		if data, ok := file.Bytes(); ok {
			content[pathKey(at)] = data
		}
	}
	if len(content) == 0 {
		return "", nil
	}
	return s.Name + filesInfix + Fingerprint(content), content
}

// SealedValue is a variable or a file whose content is sealed.
type SealedValue struct {
	// Variable or Path says where the value goes.
	Variable, Path string
	// Key is the value's key in the Secret.
	Key  string
	Text string
}

// Sealed returns the service's sealed values, and the name of the Secret for their plaintext.
// The name is a hash of the ciphertext, which is random, so no guess at a value can be tested
// against it. It is "" if there are none.
func (s Service) Sealed() (name string, values []SealedValue) {
	for _, v := range s.Spec.Env {
		if v.Sealed != "" {
			values = append(values, SealedValue{Variable: v.Name, Key: variableKey(v.Name), Text: v.Sealed})
		}
	}
	for _, at := range s.paths() {
		if text := s.Spec.Files[at].Sealed; text != "" {
			values = append(values, SealedValue{Path: at, Key: pathKey(at), Text: text})
		}
	}
	if len(values) == 0 {
		return "", nil
	}
	texts := map[string]string{}
	for _, value := range values {
		texts[value.Key] = value.Text
	}
	return s.Name + sealedInfix + Fingerprint(texts), values
}

// IsStoredName tells whether Files or Sealed could have returned a name, for any version.
func (s Service) IsStoredName(name string) bool {
	return strings.HasPrefix(name, s.Name+filesInfix) || strings.HasPrefix(name, s.Name+sealedInfix)
}

// HasSealed tells whether a pod was given sealed values.
func HasSealed(pod *corev1.Pod) bool {
	return strings.Contains(pod.Annotations[AnnotationStored], sealedInfix)
}

// Stored returns the names that a pod's or a template's annotations list in AnnotationStored.
func Stored(annotations map[string]string) []string {
	return strings.FieldsFunc(annotations[AnnotationStored], func(r rune) bool { return r == ',' })
}

func (s Service) markStored(pod *corev1.PodTemplateSpec) {
	files, _ := s.Files()
	sealed, _ := s.Sealed()
	if names := strings.Trim(files+","+sealed, ","); names != "" {
		pod.Annotations[AnnotationStored] = names
	}
}

// paths returns the mount paths in order, which puts a folder before what is mounted inside it.
func (s Service) paths() []string { return slices.Sorted(maps.Keys(s.Spec.Files)) }

// setFiles mounts a single file by subPath, so that it hides nothing else in its folder.
func (s Service) setFiles(pod *corev1.PodTemplateSpec) {
	var plain, sealed []corev1.KeyToPath
	for _, at := range s.paths() {
		file, key := s.Spec.Files[at], pathKey(at)
		mount, item := corev1.VolumeMount{Name: key, MountPath: at, ReadOnly: !file.Scratch}, corev1.KeyToPath{Key: key, Path: key}
		if file.Executable {
			item.Mode = new(int32(executable))
		}
		switch {
		case file.Scratch:
			addVolume(pod, key, corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}})
		case file.Secret != "" && file.Key == "":
			addVolume(pod, key, secretVolume(file.Secret))
		case file.Secret != "":
			mount.SubPath, item.Key = key, file.Key
			addVolume(pod, key, secretVolume(file.Secret, item))
		case file.Sealed != "":
			mount.Name, mount.SubPath = sealedVolume, key
			sealed = append(sealed, item)
		default:
			mount.Name, mount.SubPath = filesVolume, key
			plain = append(plain, item)
		}
		workload(pod).VolumeMounts = append(workload(pod).VolumeMounts, mount)
	}
	if len(plain) > 0 {
		name, _ := s.Files()
		addVolume(pod, filesVolume, corev1.VolumeSource{ConfigMap: &corev1.ConfigMapVolumeSource{LocalObjectReference: named(name), Items: plain}})
	}
	if len(sealed) > 0 {
		name, _ := s.Sealed()
		addVolume(pod, sealedVolume, secretVolume(name, sealed...))
	}
}

func secretVolume(name string, items ...corev1.KeyToPath) corev1.VolumeSource {
	return corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: name, Items: items}}
}

var notInLabel = regexp.MustCompile(`[^a-z0-9]+`)

// pathKey names a mount path's volume, or its key in a ConfigMap or a Secret. It depends on
// nothing but the path: /etc/app.yaml gives app-yaml- and eight digits.
func pathKey(at string) string {
	base := notInLabel.ReplaceAllString(strings.ToLower(path.Base(at)), "-")
	base = strings.Trim(base[:min(len(base), 40)], "-")
	return strings.TrimPrefix(base+"-"+Fingerprint(at)[:8], "-")
}

func variableKey(name string) string {
	if len(validation.IsConfigMapKey(name)) > 0 {
		return "variable." + Fingerprint(name)
	}
	return name
}
