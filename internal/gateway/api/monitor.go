package api

func (s *Server) health(*call) (any, error) { return done{}, s.node.Health() }

func (s *Server) serveMetrics(c *call) (any, error) {
	s.metrics.ServeHTTP(c.w, c.r)
	return nil, nil
}

func (s *Server) status(*call) (any, error) { return s.node.Status(), nil }
