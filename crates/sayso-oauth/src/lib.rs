//! OAuth towards servers, and tokens from clients.
