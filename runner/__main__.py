from runner.cli import main

if __name__ == "__main__":  # local workers import this module too
    main()
