//! Hosts many tenants' jobs behind an HTTP API.
