fn main() {
    lifestream::cli::main()
}
