//! What every Oarlock binary learns about its installation.
