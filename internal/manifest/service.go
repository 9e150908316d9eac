package manifest

// Service is a descriptor's service block after layering, with every default filled in.
type Service struct {
	Image string `json:"image"`
}
