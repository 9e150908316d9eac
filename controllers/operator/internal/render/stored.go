package render

import (
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Files returns the ConfigMap with the service's plain files, or nil if it has none.
func (s Service) Files() *corev1.ConfigMap {
	name, content := s.Pod().Files()
	if name == "" {
		return nil
	}
	files := s.stored(name)
	files.Data, files.BinaryData = map[string]string{}, map[string][]byte{}
	for key, data := range content {
		if utf8.Valid(data) {
			files.Data[key] = string(data)
		} else {
			files.BinaryData[key] = data
		}
	}
	return files
}

// SealedOwner returns the empty ConfigMap that owns the Secret of the service's sealed values,
// or nil if it has none. Deleting it has the garbage collector delete the Secret, so the
// operator needs no right to list or delete Secrets.
func (s Service) SealedOwner() *corev1.ConfigMap {
	name, _ := s.Pod().Sealed()
	if name == "" {
		return nil
	}
	return s.stored(name)
}

// SealedSecret returns the Secret with the opened values, given the live SealedOwner.
func (s Service) SealedSecret(owner metav1.Object, opened map[string][]byte) *corev1.Secret {
	return &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{
			Name:      owner.GetName(),
			Namespace: s.Namespace,
			Labels:    s.Selector(),
			OwnerReferences: []metav1.OwnerReference{{
				APIVersion: "v1", Kind: "ConfigMap", Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
			}},
		},
		Immutable: new(true),
		Data:      opened,
	}
}

// stored returns a ConfigMap that several versions may share, so it has none of the spec's labels.
func (s Service) stored(name string) *corev1.ConfigMap {
	meta := s.ownedMeta(name)
	meta.Labels, meta.Annotations = s.Selector(), nil
	return &corev1.ConfigMap{ObjectMeta: meta, Immutable: new(true)}
}

// IsStored tells whether a ConfigMap is named as those of Files and SealedOwner are. A user's own
// may carry the service's labels too.
func (s Service) IsStored(configMap *corev1.ConfigMap) bool {
	return s.Pod().IsStoredName(configMap.Name)
}
