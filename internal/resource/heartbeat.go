package resource

// A working sorsa-operator keeps renewing a Lease with these marks. The control plane stops
// trusting that operator's reports when the renewals stop.
const (
	// LabelHeartbeat is on the Lease, with the value HeartbeatOperator.
	LabelHeartbeat    = "sorsa/heartbeat"
	HeartbeatOperator = "operator"
	// AnnotationHeartbeatPrefix holds the operator's --namespace-prefix. It is empty if the
	// operator serves all namespaces.
	AnnotationHeartbeatPrefix = "sorsa/namespace-prefix"
	// These hold the operator's --gateway, --gateway-listener and --base-domain, for sorsa doctor.
	AnnotationHeartbeatGateway    = "sorsa/gateway"
	AnnotationHeartbeatListener   = "sorsa/gateway-listener"
	AnnotationHeartbeatBaseDomain = "sorsa/base-domain"
	// OperatorFieldManager is the field manager of every write by sorsa-operator.
	OperatorFieldManager = "sorsa-operator"
)
