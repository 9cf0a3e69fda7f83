"""A subdomain's controller: admission, inspection and enforcement on its switches."""
