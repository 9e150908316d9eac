package state

// Timed reports whether a deadline, a grace period or a bake is running for the service.
func (s *Service) Timed() bool {
	graceRuns := s.InGit() && !s.FailedSince.IsZero() && s.FirstEntry != nil && s.Outcome() == ""
	return graceRuns || s.Pending() || s.bakeRuns()
}

func (s *Service) bakeRuns() bool { return s.Baking() && s.Bake.Phase != "" }

func (e ClockStepped) fold(f *fold) {
	f.editEach(func(s *Service) bool { return s.Pending() || !s.FailedSince.IsZero() || s.bakeRuns() }, func(service *Service) {
		if service.bakeRuns() {
			service.editBake(func(bake *Bake) { bake.Since = bake.Since.Add(e.By) })
		}
		if !service.FailedSince.IsZero() {
			service.FailedSince = service.FailedSince.Add(e.By)
		}
		for i := range service.Awaited {
			service.Awaited[i].Deadline = service.Awaited[i].Deadline.Add(e.By)
		}
	})
}
