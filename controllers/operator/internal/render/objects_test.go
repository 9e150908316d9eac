package render

import "sigs.k8s.io/controller-runtime/pkg/client"

// Objects returns all that the operator would write for a service, but for its Secrets.
func (s Service) Objects(live Live) (objects []client.Object, err error) {
	if err := s.Check(); err != nil {
		return nil, err
	}
	add := func(object client.Object, wanted bool) {
		if wanted {
			objects = append(objects, object)
		}
	}
	if s.Scheduled() {
		add(s.CronJob(), true)
	} else {
		add(s.Deployment(live), true)
	}
	add(s.Account(), true)
	if peers, wanted := s.PeerAccess(); wanted {
		objects = append(objects, peers...)
	}
	add(s.Files(), s.Files() != nil)
	add(s.SealedOwner(), s.SealedOwner() != nil)
	add(s.OnceJob(), s.OnceJob() != nil)
	add(s.Address(), len(s.Address().Spec.Ports) > 0)
	add(s.GRPCPeers(), len(s.GRPCPeers().Spec.Ports) > 0)
	add(s.Autoscaler(live.Now))
	add(s.Budget(s.Replicas(live)))
	route, err := s.Route(nil, nil)
	add(route, s.Spec.Exposed && err == nil)
	if s.ProvisionsDatabase() {
		cluster, _ := s.ClusterObjects()
		role, database := s.DatabaseObjects()
		objects = append(objects, cluster, role, database)
	}
	return objects, nil
}
