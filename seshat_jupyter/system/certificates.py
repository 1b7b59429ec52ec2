"""Which certificates HTTPS trusts."""

import os
import ssl


def trusted_certificates() -> ssl.SSLContext:
    """Trust the system's store, where a company puts its proxy's certificate. This blocks.

    SSL_CERT_FILE or SSL_CERT_DIR replaces that store.
    """
    if file := os.environ.get("SSL_CERT_FILE"):
        return ssl.create_default_context(cafile=file)
    if folder := os.environ.get("SSL_CERT_DIR"):
        return ssl.create_default_context(capath=folder)
    import truststore

    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if not ssl.get_default_verify_paths().cafile:  # A slim container may have no store at all.
        import certifi

        context.load_verify_locations(certifi.where())
    return context
