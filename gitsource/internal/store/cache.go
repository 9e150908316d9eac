package store

import "sync"

// Cache holds recently unpacked objects, up to a fixed size. The zero value is ready to use.
//
// It keeps two generations: an object in use is copied to the young one, and when
// that is full the old one is dropped whole.
type Cache struct {
	mu         sync.Mutex
	young, old map[place]Object
	youngSize  int
}

const (
	generationSize = 3 << 20
	entryOverhead  = 96
)

// place names an object by offset if it served as a delta's base, and by hash once it has been checked.
type place struct {
	pack   *pack
	offset int64
	hash   Hash
}

func (c *Cache) get(at place) (Object, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	o, ok := c.young[at]
	if !ok {
		if o, ok = c.old[at]; ok {
			c.add(at, o)
		}
	}
	return o, ok
}

func (c *Cache) put(at place, o Object) {
	if len(o.Data) > generationSize/3 {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.add(at, o)
}

func (c *Cache) add(at place, o Object) {
	size := len(o.Data) + entryOverhead
	if c.young == nil || c.youngSize+size > generationSize {
		c.old, c.young, c.youngSize = c.young, map[place]Object{}, 0
	}
	c.young[at] = o
	c.youngSize += size
}
