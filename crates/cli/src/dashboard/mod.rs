//! The dashboard. `pages` renders each page from the files as they are now. `server` sends pages to a browser, whose
//! scripts poll for changes, and `export` puts every page in one file.

mod actions;
mod assets;
mod export;
mod forms;
mod html;
mod layout;
mod pages;
mod paging;
mod path_guard;
mod rejections;
mod server;
mod site;
mod view;
mod widgets;

pub use export::{Form, export};
pub use server::Server;
pub use site::{Scope, Site};
