package operator

import (
	"crypto/sha256"
	"sync"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// overruled remembers where the API server stored something other than what was written:
// a newer version's default, or an admission policy's addition. Writing again would have the
// same result, so exactly that difference is tolerated. A restart forgets it, which costs one write.
type overruled struct {
	mu          sync.Mutex
	differences map[client.ObjectKey]map[string]difference
}

type difference [sha256.Size]byte

func (o *overruled) learn(service client.ObjectKey, stored, wanted client.Object) {
	if equality.Semantic.DeepEqual(stored, wanted) {
		return
	}
	d, ok := differenceOf(stored, wanted)
	if !ok {
		return
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.differences == nil {
		o.differences = map[client.ObjectKey]map[string]difference{}
	}
	if o.differences[service] == nil {
		o.differences[service] = map[string]difference{}
	}
	o.differences[service][nameOf(stored)] = d
}

func (o *overruled) holds(service client.ObjectKey, live, wanted client.Object) bool {
	o.mu.Lock()
	known, ok := o.differences[service][nameOf(live)]
	o.mu.Unlock()
	if !ok {
		return false
	}
	d, ok := differenceOf(live, wanted)
	return ok && d == known
}

func (o *overruled) forget(service client.ObjectKey) {
	o.mu.Lock()
	defer o.mu.Unlock()
	delete(o.differences, service)
}

// differenceOf hashes the patches both ways, since each holds the values of one side only.
func differenceOf(a, b client.Object) (difference, bool) {
	there, thereErr := client.MergeFrom(a).Data(b)
	back, backErr := client.MergeFrom(b).Data(a)
	return sha256.Sum256(append(there, back...)), thereErr == nil && backErr == nil
}
