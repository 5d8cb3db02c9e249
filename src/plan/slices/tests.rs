//! Each rule of division, on the smallest module that calls for it.
