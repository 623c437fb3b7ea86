package api

func handleHealth(c *call) (any, error) { return done{}, c.node.Health() }

func handleMetrics(c *call) (any, error) {
	c.metrics.ServeHTTP(c.w, c.r)
	return nil, nil
}

func handleStatus(c *call) (any, error) { return c.node.Status(), nil }
