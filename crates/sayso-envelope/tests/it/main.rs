#![cfg(test)]

mod fences;
mod providers;
mod roles;
