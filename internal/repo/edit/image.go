package edit

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/distribution/reference"

	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/repo/plan"
)

// SetImage changes the image that a service runs. It refuses what looks like a tag alone.
// Of the services that a pattern matches, it changes only those that run an image of the same repository.
func SetImage(image string) Operation {
	set := changeImage(func(current string) (string, error) {
		if retagged, err := withTag(current, image); err == nil && looksLikeTag(image, current) {
			return "", fmt.Errorf("%s looks like a tag, not an image: use --tag %[1]s for %s, or write the image in full, with its tag", image, retagged)
		}
		return image, nil
	})
	return func(e *editor) error {
		// In set-image cart -p shop, the image has been forgotten, and cart would be taken for it.
		if e.matched && image == repositoryOf(image) {
			return fmt.Errorf("%s has no tag, which an image for a project or a pattern needs: end with the image and its tag, or use --tag", image)
		}
		// Whoever names two services and forgets the tag must not get some stranger's image.
		if key, err := manifest.ParseKey(image); err == nil && key != e.Key && !strings.ContainsAny(image, ":@") {
			if other, err := e.editor(key); err == nil && len(other.explanations) > 0 {
				return fmt.Errorf("%s is a service, not an image: end with the image and its tag, or use --tag", image)
			}
		}
		return set(e)
	}
}

// SetTag gives a service's image another tag or digest, and keeps its repository.
func SetTag(tag string) Operation {
	return changeImage(func(current string) (string, error) { return withTag(current, tag) })
}

func changeImage(next func(current string) (string, error)) Operation {
	return func(e *editor) error {
		if err := e.begin("Set the image of"); err != nil {
			return err
		}
		image, err := next(e.intended.Service.Image)
		if err != nil {
			return err
		}
		if current := e.intended.Service.Image; e.matched && repositoryOf(image) != repositoryOf(current) {
			return inapplicable{fmt.Errorf("%s runs %s, and takes an image of another repository only if you name it", e.Key, current)}
		}
		e.subject += " to " + image
		return e.setImage(image)
	}
}

const digestPrefix = "sha256:"

// withTag drops the image's digest as well as its tag, since a kubelet would pull the digest whatever the tag.
func withTag(image, tag string) (string, error) {
	retagged := repositoryOf(image) + ":" + tag
	if strings.HasPrefix(tag, digestPrefix) {
		retagged = repositoryOf(image) + "@" + tag
	}
	if name := repositoryOf(retagged); name == "" || name != repositoryOf(image) {
		return "", fmt.Errorf("%q is not a tag or a digest: write one such as 1.4.3 or sha256:…", tag)
	}
	return retagged, nil
}

// repositoryOf returns an image's name as it is written, without its tag and digest; or "" if it is malformed.
func repositoryOf(image string) string {
	parsed, _ := reference.Parse(image)
	if named, ok := parsed.(reference.Named); ok {
		return named.Name()
	}
	return ""
}

// usualTags are the common tags that hold no digit.
var usualTags = []string{"latest", "stable", "main", "master", "mainline", "edge", "dev", "nightly", "lts", "slim"}

// looksLikeTag judges a word that could be either. As an image it would be one of Docker Hub's own, with no
// tag. That is believed only if the service runs such an image now, and the word is not like a version.
func looksLikeTag(word, current string) bool {
	isVersion := slices.Contains(usualTags, word) || strings.ContainsAny(word, "0123456789")
	isBare := !strings.ContainsAny(word, ":@") && word != repositoryOf(current)
	return strings.HasPrefix(word, digestPrefix) || isBare && (isVersion || strings.Contains(current, "/"))
}

// Vet decides whether an image may be promoted. It returns an error to refuse, or a note for whoever reviews the edit.
type Vet func(key manifest.Key, image string) (note string, err error)

// Promote gives a service the image that Git asks for in another environment, and notes all else that
// differs there. vet may be nil. Made again on a later commit, it carries the same image as the first time.
func Promote(from string, vet Vet) Operation {
	sources := map[manifest.Key]*manifest.Manifest{}
	return func(e *editor) (err error) {
		if sources[e.Key] == nil {
			if sources[e.Key], err = e.valid(from); err != nil {
				return err
			}
		}
		source := sources[e.Key]
		image := source.Service.Image
		if err := e.begin("Promote from " + from + " to"); err != nil {
			return err
		}
		e.subject = fmt.Sprintf("Promote %s from %s to %s", image, from, e.Key)
		if vet != nil && image != e.intended.Service.Image {
			if note, err := vet(e.Key, image); err != nil {
				return err
			} else if note != "" {
				e.note("%s", note)
			}
		}
		if err := e.setImage(image); err != nil {
			return err
		}
		for _, difference := range manifest.Diff(&e.intended.Service, &source.Service) {
			here, there := describe(difference)
			e.note("Not promoted: %s is %s in %s, and %s in %s.", e.qualify(difference.Path), there, from, here, e.Environment)
		}
		return nil
	}
}

// describe returns the two values of a difference as a plan would show them.
func describe(difference manifest.FieldChange) (before, after string) {
	masked := plan.MaskChange(difference)
	return cmp.Or(masked.Old, "absent"), cmp.Or(masked.New, "absent")
}

func (e *editor) setImage(image string) error {
	if e.intended.Service.Image == image {
		e.note("%s already has the image %s in Git.", e.Key, image)
		return nil
	}
	e.intended.Service.Image = image
	return e.setIntended("image", "the image")
}
