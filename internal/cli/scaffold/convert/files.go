package convert

import (
	"encoding/base64"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/sorsa-gitops/sorsa/internal/resource"
)

// takeFiles turns into files each volume that only the main container mounts, where files can say the same.
func (w *workload) takeFiles() {
	w.Service.Files, w.Origins = map[string]resource.File{}, map[string]Origin{}
	all := slices.Clone(w.main.VolumeMounts)
	w.pod.Spec.Volumes = slices.DeleteFunc(w.pod.Spec.Volumes, func(volume corev1.Volume) bool {
		ofVolume := func(mount corev1.VolumeMount) bool { return mount.Name == volume.Name }
		mountedElsewhere := slices.ContainsFunc(w.containers(), func(c *corev1.Container) bool {
			return c != w.main && slices.ContainsFunc(c.VolumeMounts, ofVolume)
		})
		mounts := slices.DeleteFunc(slices.Clone(w.main.VolumeMounts), func(mount corev1.VolumeMount) bool { return !ofVolume(mount) })
		if mountedElsewhere || slices.ContainsFunc(mounts, isUnusual) || !w.takeVolume(volume, mounts, all) {
			return false
		}
		w.main.VolumeMounts = slices.DeleteFunc(w.main.VolumeMounts, ofVolume)
		return true
	})
}

func isUnusual(mount corev1.VolumeMount) bool {
	mount.Name, mount.MountPath, mount.SubPath, mount.ReadOnly = "", "", "", false
	return !isEmpty(&mount)
}

// takeVolume adds the files of all of a volume's mounts, or of none. It reports which.
// all holds every mount that the main container had.
func (w *workload) takeVolume(volume corev1.Volume, mounts, all []corev1.VolumeMount) bool {
	switch {
	case len(mounts) == 0:
		return false
	case volume.EmptyDir != nil:
		// Two mounts of one folder share their content, which two scratch folders would not.
		plain := reflect.ValueOf(*volume.EmptyDir).IsZero() && len(mounts) == 1 && !mounts[0].ReadOnly
		if plain {
			w.Service.Files[mountPath(mounts[0])] = resource.File{Scratch: true}
		}
		return plain
	case volume.Secret != nil:
		holdsAnother := func(outer corev1.VolumeMount) bool {
			return slices.ContainsFunc(all, func(inner corev1.VolumeMount) bool { return strings.HasPrefix(mountPath(inner), mountPath(outer)+"/") })
		}
		secret := *volume.Secret
		dropPointerIf(&secret.DefaultMode, corev1.SecretVolumeSourceDefaultMode)
		dropPointerIf(&secret.Optional, false)
		if len(secret.Items) > 0 || secret.DefaultMode != nil || secret.Optional != nil || slices.ContainsFunc(mounts, holdsAnother) {
			return false
		}
		for _, mount := range mounts {
			w.Service.Files[mountPath(mount)] = resource.File{Secret: secret.SecretName, Key: mount.SubPath}
		}
		return true
	case volume.ConfigMap != nil:
		return w.takeConfigMap(volume.ConfigMap, mounts)
	}
	return false
}

func mountPath(mount corev1.VolumeMount) string { return path.Join("/", mount.MountPath) }

func (w *workload) takeConfigMap(volume *corev1.ConfigMapVolumeSource, mounts []corev1.VolumeMount) bool {
	configMap := named[corev1.ConfigMap](w, volume.Name)
	if configMap == nil {
		return false
	}
	contents := contentsOf(configMap.value)
	items := volume.Items
	if len(items) == 0 {
		for _, key := range slices.Sorted(maps.Keys(contents)) {
			items = append(items, corev1.KeyToPath{Key: key, Path: key})
		}
	}
	mounted := map[string]corev1.KeyToPath{}
	for _, mount := range mounts {
		before := len(mounted)
		for _, item := range items {
			if _, ok := contents[item.Key]; !ok {
				return false
			} else if mount.SubPath == "" {
				mounted[path.Join(mountPath(mount), item.Path)] = item
			} else if mount.SubPath == item.Path {
				mounted[mountPath(mount)] = item
			}
		}
		if len(mounted) == before {
			return false
		}
	}
	for _, mount := range mounts {
		if mount.SubPath == "" {
			// The volume hid what the image has in the folder, such as a default configuration. Single files do not.
			w.Service.Files[mountPath(mount)] = resource.File{Scratch: true}
		}
	}
	for at, item := range mounted {
		mode := ptr.Deref(item.Mode, ptr.Deref(volume.DefaultMode, corev1.ConfigMapVolumeSourceDefaultMode))
		if readableByAll := mode&0o444 == 0o444; !readableByAll {
			w.source.lose("the mode %#o of %s; every user in the container can read it", mode, at)
		}
		w.Service.Files[at], w.Origins[at] = fileOf(contents[item.Key], mode), Origin{configMap.name, item.Key}
		configMap.carry(item.Key)
	}
	return true
}

func contentsOf(configMap *corev1.ConfigMap) map[string][]byte {
	contents := map[string][]byte{}
	maps.Copy(contents, configMap.BinaryData)
	for key, text := range configMap.Data {
		contents[key] = []byte(text)
	}
	return contents
}

func fileOf(content []byte, mode int32) resource.File {
	file := resource.File{Executable: mode&0o111 != 0}
	if utf8.Valid(content) {
		file.Content = new(string(content))
	} else {
		file.Binary = base64.StdEncoding.EncodeToString(content)
	}
	return file
}
