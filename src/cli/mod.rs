mod serve;
type Failure = Box<dyn std::error::Error>;
pub fn main() {
    use clap::Parser;
    let settings =
        crate::server::Settings::parse_from(std::env::args().skip(1).filter(|a| a != "serve"));
    let runtime = tokio::runtime::Runtime::new().unwrap();
    runtime.block_on(serve::serve(settings)).unwrap();
    runtime.shutdown_background();
}
