package operator

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/sorsa-gitops/sorsa/controllers/operator/internal/report"
	"github.com/sorsa-gitops/sorsa/internal/podtemplate"
	"github.com/sorsa-gitops/sorsa/internal/resource"
	"github.com/sorsa-gitops/sorsa/internal/sealed"
)

const (
	// defaultKeyFile is where the shipped Deployment mounts the Secret sorsa-age-keys, if there is one.
	defaultKeyFile = "/etc/sorsa/age/keys.txt"
	// secretCheckPeriod is how soon a deleted Secret is noticed. The operator may not watch Secrets.
	secretCheckPeriod = time.Minute
)

// keepSealed makes the Secret with the service's opened values. An existing one is not made
// again, so a change of keys replaces no pod and stops none.
func (p *pass) keepSealed(ctx context.Context) error {
	wantedOwner := p.service.SealedOwner()
	if wantedOwner == nil {
		return nil
	}
	p.lookAgainAt(p.found.Now.Add(secretCheckPeriod))
	secret, err := p.findSecret(ctx, wantedOwner.Name)
	if err != nil {
		return err
	}
	var opened map[string][]byte
	if secret == nil {
		if opened, err = p.openSealed(ctx); err != nil {
			return err
		}
	}
	owner, err := p.keepStored(ctx, wantedOwner)
	if err != nil {
		return err
	}
	if secret == nil {
		return p.create(ctx, p.service.SealedSecret(owner, opened))
	}
	return p.claimSecret(secret, owner)
}

// claimSecret returns why an existing Secret is not the one that the operator made for its owner.
func (p *pass) claimSecret(secret, owner metav1.Object) error {
	name, controller := "Secret "+secret.GetName(), metav1.GetControllerOf(secret)
	switch {
	case secret.GetLabels()[resource.LabelService] != p.service.Name:
		p.poll()
		return nameTaken(name)
	case secret.GetDeletionTimestamp() != nil, controller != nil && controller.UID != owner.GetUID():
		p.poll()
		return waitingForDeletion(name)
	default:
		return nil
	}
}

func (p *pass) openSealed(ctx context.Context) (map[string][]byte, error) {
	_, values := p.service.Pod().Sealed()
	cannotOpen := func(value podtemplate.SealedValue, why string) error {
		p.poll() // No event tells of a new key.
		return &report.Obstacle{
			Reason:    report.ReasonCannotOpen,
			Message:   fmt.Sprintf("the sealed value of %s cannot be opened: %s", cmp.Or(value.Variable, value.Path), why),
			Permanent: true,
		}
	}
	project := p.service.Spec.ProjectID
	switch belongs, err := p.inNamespaceOf(ctx, project); {
	case err != nil:
		return nil, err
	case !belongs:
		return nil, cannotOpen(values[0], fmt.Sprintf("namespace %s is not that of project %s: if it is, label it %s=%[2]s",
			p.service.Namespace, project, resource.LabelProject))
	}
	keys, err := readKeys(p.keyFile)
	if err != nil {
		return nil, cannotOpen(values[0], err.Error())
	}
	opened := map[string][]byte{}
	for _, value := range values {
		plaintext, err := keys.Open(project, value.Text)
		if err != nil {
			return nil, cannotOpen(value, err.Error()+": seal it again with sorsa services set-secret")
		}
		// A container runtime would refuse the variable, and might quote it in its error.
		if value.Variable != "" && bytes.IndexByte(plaintext, 0) >= 0 {
			return nil, cannotOpen(value, "a variable cannot hold a NUL byte: put the value in a file")
		}
		opened[value.Key] = plaintext
	}
	return opened, nil
}

// inNamespaceOf tells whether the service is in a project's namespace. Whoever may edit a resource
// can write any projectId in it, but can neither rename nor label its namespace.
func (p *pass) inNamespaceOf(ctx context.Context, project string) (bool, error) {
	var namespace corev1.Namespace
	if err := p.direct.Get(ctx, client.ObjectKey{Name: p.service.Namespace}, &namespace); err != nil {
		return false, fmt.Errorf("read Namespace %s: %w", p.service.Namespace, err)
	}
	switch labelled, ok := namespace.Labels[resource.LabelProject]; {
	case ok:
		return labelled == project, nil
	case p.namespacePrefix != "":
		return namespace.Name == p.namespacePrefix+"-"+project, nil
	default:
		return strings.HasSuffix(namespace.Name, "-"+project), nil
	}
}

// readKeys is called for each use, so that a key can be added or removed without a restart.
func readKeys(file string) (sealed.Keys, error) {
	content, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		return sealed.Keys{}, fmt.Errorf("the operator has no key: its --age-key-file, %s, does not exist", file)
	}
	var keys sealed.Keys
	if err == nil {
		keys, err = sealed.ParseKeys(content)
	}
	if err != nil {
		return sealed.Keys{}, fmt.Errorf("the operator cannot use its --age-key-file: %w", err)
	}
	return keys, nil
}
