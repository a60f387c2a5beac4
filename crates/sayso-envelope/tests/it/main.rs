mod fences;
mod providers;
mod roles;
