package resolve

import (
	"github.com/sorsa-gitops/sorsa/internal/core/manifest"
	"github.com/sorsa-gitops/sorsa/internal/core/manifest/shape"
)

// These types are the formats of the files. Their shapes drive the reader and the JSON Schemas.

type descriptorFormat struct {
	Name    string           `json:"name" required:"true" check:"serviceName" doc:"The service's name in its project."`
	Service manifest.Service `json:"service" required:"true" doc:"What to run. Precedence 100."`
	Release releaseFormat    `json:"release" doc:"When a new version may go out, and what proves it. It is layered as service is, and editing it rolls nothing."`
}

type rootFormat struct {
	Version       int                          `json:"version" default:"1" min:"1" max:"1" doc:"The version of the repository's format."`
	Platform      platform                     `json:"platform" doc:"What the clusters run."`
	Environments  map[string]environmentConfig `json:"environments" keys:"environmentName" doc:"The environments. Without any there is one, named default."`
	Organizations map[string]organization      `json:"organizations" doc:"The organizations that projects belong to."`
	DeletionLimit int                          `json:"deletionLimit" default:"5" doc:"The most services that one commit may delete before its deletions are held."`
	AllowDelete   []string                     `json:"allowDelete" check:"deletePattern" doc:"Held deletions to release, as project/service; * matches any part of a name."`
	SealTo        anyOf                        `json:"sealTo" check:"recipient" doc:"The operator's age public key, or a list of keys, for every environment that has no sealTo."`
	Release       manifest.Gates               `json:"release" doc:"How changes are released, in every environment."`
}

type platform struct {
	Version    string `json:"version" check:"version" doc:"ankka's version, which decides the runtimes that can run."`
	Protocol   string `json:"protocol" check:"protocol" doc:"The latest protocol that the platform speaks."`
	BaseDomain string `json:"baseDomain" check:"baseDomain" doc:"The domain under which exposed services answer."`
}

type environmentConfig struct {
	Platform platform       `json:"platform" doc:"What differs in this environment."`
	SealTo   anyOf          `json:"sealTo" check:"recipient" doc:"The age public key of this environment's operator, or a list of keys. sorsa services set-secret seals to it."`
	Release  manifest.Gates `json:"release" doc:"How changes are released in this environment. Each key replaces the top-level one."`
}

type organization struct {
	Disabled bool `json:"disabled" doc:"Suspends every service of the organization's projects."`
}

type projectFormat struct {
	Organization string            `json:"organization" doc:"The organization that the project belongs to."`
	Labels       map[string]string `json:"labels" doc:"Labels for layers to match."`
	Service      manifest.Service  `json:"service" doc:"Defaults for the project's services. Precedence 50."`
	Release      releaseFormat     `json:"release" doc:"Defaults for how the project's services are released."`
}

type environmentFormat struct {
	Services map[string]entryFormat `json:"services" doc:"What differs in this environment, by service."`
}

type entryFormat struct {
	Enabled     bool             `json:"enabled" default:"true" doc:"Whether the service exists in this environment."`
	Exposed     bool             `json:"exposed" doc:"Whether the service answers at its public hostname."`
	Hostnames   []string         `json:"hostnames" check:"hostname" doc:"Further hostnames at which an exposed service answers. Each is unique in the environment."`
	Paused      bool             `json:"paused" doc:"Whether the service is scaled to nothing."`
	RestartedAt string           `json:"restartedAt" check:"oneLine" doc:"Any new value restarts the service."`
	Urgent      string           `json:"urgent" check:"oneLine" doc:"Any new value, such as an incident's number, releases what waits for the service at once. Only its needs still hold."`
	Service     manifest.Service `json:"service" doc:"Overrides for this environment. Precedence 150."`
	Release     releaseFormat    `json:"release" doc:"Overrides for how the service is released in this environment."`
}

type layerFormat struct {
	Precedence int              `json:"precedence" required:"true" doc:"Below 100 the layer gives defaults; above, it overrides descriptors."`
	Match      match            `json:"match" doc:"The services that the layer applies to. Every condition must hold."`
	Service    manifest.Service `json:"service" doc:"The values to set."`
	Release    releaseFormat    `json:"release" doc:"The values to set for how the services are released."`
	Remove     removal          `json:"remove" doc:"What to take out of the layers below."`
}

type match struct {
	Environment   anyOf            `json:"environment" check:"environmentName" doc:"An environment, or a list of them."`
	Project       anyOf            `json:"project" check:"projectName" doc:"A project, or a list of them."`
	Service       anyOf            `json:"service" check:"serviceName" doc:"A service's name, or a list of them."`
	ProjectLabels map[string]anyOf `json:"projectLabels" doc:"Labels of project.yaml, each with a value or a list of them."`
}

// anyOf is written as one value or as a list. In a match, an empty one matches everything.
type anyOf []string

type removal struct {
	Env         []string `json:"env" check:"variableName" doc:"Names of variables."`
	Labels      []string `json:"labels" check:"qualifiedName" doc:"Keys of labels."`
	Annotations []string `json:"annotations" check:"qualifiedName" doc:"Keys of annotations."`
	Files       []string `json:"files" check:"filePath" doc:"Paths of mounted files."`
}

var (
	descriptorShape  = shape.For[descriptorFormat]()
	rootShape        = shape.For[rootFormat]()
	projectShape     = shape.For[projectFormat]()
	environmentShape = shape.For[environmentFormat]()
	layerShape       = shape.For[layerFormat]()
)

// The names and precedences of the layers that every repository has.
const (
	projectLayer     = "project"
	DescriptorLayer  = "descriptor"
	EnvironmentLayer = "environment"

	projectPrecedence     = 50
	DescriptorPrecedence  = 100
	EnvironmentPrecedence = 150
)

// defaultPlatform holds the values for what sorsa.yaml leaves out.
var defaultPlatform = platform{Version: "0.14.0", Protocol: "1.22"}
