package operator

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

func (p *pass) keepAddresses(ctx context.Context) error {
	for _, render := range []func() (*corev1.Service, bool){p.service.Address, p.service.GRPCPeers} {
		var err error
		if address, wanted := render(); wanted {
			_, err = p.keep(ctx, address)
		} else {
			err = p.remove(ctx, address)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
